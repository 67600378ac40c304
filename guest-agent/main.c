/* mayfly-agent: the guest's PID 1. It brings the system up, serves the host and reaps orphans. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "common/log.h"
#include "guest-agent/commands.h"
#include "guest-agent/network.h"
#include "guest-agent/reception.h"
#include "guest-agent/watch_ops.h"
#include "guest-agent/workspace/workspace.h"

#define NICENESS (-10)

/* Comes before any thread, so that all of them inherit the mask. */
static int watch_children(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool serve(struct agent *agent, struct reception *reception, struct error *err)
{
	struct pollfd watch[] = {
		{ reception_fd(reception), POLLIN, 0 },
		{ watch_children(), POLLIN, 0 },
		{ processes_timer_fd(agent->processes), POLLIN, 0 },
	};
	struct signalfd_siginfo ignored;

	while (poll(watch, ARRAY_LEN(watch), -1) >= 0 || errno == EINTR) {
		if (watch[0].revents)
			reception_accept(reception);
		if (watch[1].revents && read(watch[1].fd, &ignored, sizeof(ignored)) > 0)
			processes_reap(agent->processes);
		if (watch[2].revents)
			processes_expire(agent->processes);
	}
	return fail_errno(err, "cannot poll");
}

/* Without a console they start closed, and a task's streams would then clash with our files. */
static void fill_standard_streams(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_RDONLY);
}

int main(void)
{
	struct agent agent = {
		.commands = commands_new(),
		.watchers = watchers_new(),
		.workspace = guest_workspace_new(),
	};
	struct error err;

	if (getpid() != 1) {
		log_line("this program is the init of a Mayfly guest");
		return 125;
	}
	fill_standard_streams();
	signal(SIGPIPE, SIG_IGN);
	setpriority(PRIO_PROCESS, 0, NICENESS);

	/* First, so that the host's call waits for us and is not turned away. */
	struct reception *reception = reception_new(&agent, &err);

	if (reception && system_start(&agent.system, &err) && network_start(&err)) {
		mirrors_start(&agent.mirrors);
		agent.processes = processes_new(&err);
	}
	if (agent.processes)
		serve(&agent, reception, &err);

	/*
	 * The kernel panics when we exit, and the host reports that with the console's last lines.
	 */
	log_line("%s", err.message);
	tcdrain(STDERR_FILENO);
	return 1;
}
