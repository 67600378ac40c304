/*
 * mayfly-launcher: starts VMMs for the daemon (vmm_protocol.h).
 *
 * It is small and has one thread, so cloning it is quick and safe, and a VMM never starts from a
 * copy of the daemon's memory.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "common/launcher_protocol.h"
#include "common/log.h"
#include "common/paths.h"
#include "common/scope.h"
#include "common/unix.h"

/* Run by descriptor, so that an upgrade on disk does not change the VMM under a running daemon. */
static int open_vmm(struct error *err)
{
	scoped_heap char *path = path_of_program("mayfly-vmm");
	scoped_fd int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0) {
		fail_errno(err, "cannot open %s", path);
		return -1;
	}
	return fcntl(fd, F_DUPFD_CLOEXEC, VMM_LISTENER_FD + 1);
}

static _Noreturn void become_vmm(int vmm_fd, int listener)
{
	char *argv[] = { "mayfly-vmm", "--serve", NULL };

	if (dup2(listener, VMM_LISTENER_FD) >= 0 && fcntl(VMM_LISTENER_FD, F_SETFD, 0) == 0 &&
	    dup2(STDERR_FILENO, STDIN_FILENO) >= 0)
		fexecve(vmm_fd, argv, environ);
	log_line("cannot start mayfly-vmm: %m");
	_exit(127);
}

/* Returns a pidfd. */
static int launch(int vmm_fd, int listener, int32_t *child, struct error *err)
{
	int pidfd = -1;
	long pid =
		syscall(SYS_clone, CLONE_PARENT | CLONE_PIDFD | SIGCHLD, NULL, &pidfd, NULL, NULL);

	if (pid == 0)
		become_vmm(vmm_fd, listener);
	if (pid < 0)
		fail_errno(err, "cannot start a VMM");
	*child = (int32_t)MAX(pid, 0);
	return pidfd;
}

static bool serve_one(int vmm_fd, struct error *err)
{
	scoped_fds received = { 0 };
	scoped_fds pidfd = { 0 };
	struct launch_request request;
	struct launch_reply reply = { 0 };

	if (!unix_receive(STDIN_FILENO, &request, sizeof(request), &received, WAIT_FOREVER, err))
		return false;
	if (received.count != 1)
		return fail(err, "a request is malformed");

	pidfd.fd[0] = launch(vmm_fd, received.fd[0], &reply.pid, err);
	pidfd.count = pidfd.fd[0] >= 0;
	if (reply.pid == 0)
		snprintf(reply.message, sizeof(reply.message), "%.*s", VMM_MESSAGE_BYTES - 1,
			 err->message);
	return unix_send(STDIN_FILENO, &reply, sizeof(reply), &pidfd, err);
}

static bool greet(struct error *err)
{
	struct launcher_hello hello;
	struct jail_survey survey = { 0 };

	for (size_t i = 0; i < JAIL_FEATURE_COUNT; i++)
		snprintf(survey.missing[i], VMM_MESSAGE_BYTES, "this launcher does not offer it");
	return io_read(STDIN_FILENO, &hello, sizeof(hello), WAIT_FOREVER, err) &&
	       unix_send(STDIN_FILENO, &survey, sizeof(survey), NULL, err);
}

int main(void)
{
	struct error err;
	scoped_fd int vmm_fd = open_vmm(&err);

	/* A Ctrl-C at the daemon's terminal is for the daemon, which lets runs finish. */
	setsid();
	signal(SIGPIPE, SIG_IGN);
	if (vmm_fd >= 0 && greet(&err))
		while (serve_one(vmm_fd, &err))
			continue;
	if (err.kind == ERROR_CLOSED)
		return 0;
	log_line("%s", err.message);
	return 1;
}
