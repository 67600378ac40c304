/* mayfly-emulated-host: runs a program in an emulated computer that has a working /dev/kvm. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "common/log.h"
#include "common/paths.h"
#include "emulated-host/relay/relay.h"

static int complain(const struct error *err)
{
	log_line("%s", err->message);
	return RELAY_FAILED;
}

/* The usual soft limit is below what a full mux needs. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int watch_signals(struct error *err)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* If it came in ignored, no child's status could be had. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	int fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);

	if (fd < 0)
		fail_errno(err, "cannot watch for signals");
	return fd;
}

int main(int argc, char **argv)
{
	__attribute__((cleanup(relay_options_release))) struct relay_options options = { 0 };
	struct error err;

	if (!relay_options_parse(&options, argc, argv, &err))
		return complain(&err);
	if (options.help) {
		fputs(relay_usage, stdout);
		return 0;
	}

	scoped_fd int lock_fd = path_lock_home(options.home, &err);

	if (lock_fd < 0)
		return complain(&err);

	scoped_fd int signal_fd = watch_signals(&err);

	if (signal_fd < 0)
		return complain(&err);
	raise_file_limit();
	return relay_run(&options, signal_fd);
}
