#include "tests/bench/stopwatch/dummy.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/scope.h"
#include "common/unix.h"

#define REPLY "HTTP/1.1 304 Not Modified\r\n\r\n"

/* A poller's request comes in one piece. */
static void *answer(void *arg)
{
	scoped_heap int *given = arg;
	scoped_fd int sock = *given;
	char request[KiB(1)];

	while (read(sock, request, sizeof(request)) > 0 && write(sock, REPLY, strlen(REPLY)) > 0)
		;
	return NULL;
}

static _Noreturn void serve(int listener)
{
	struct error err;
	pthread_t thread;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (io_wait(listener, POLLIN, WAIT_FOREVER, &err)) {
		int *sock = NEW(int);

		*sock = accept(listener, NULL, NULL);
		if (pthread_create(&thread, NULL, answer, sock) != 0)
			break;
	}
	_exit(1);
}

bool dummy_start(const char *socket_path, struct error *err)
{
	scoped_fd int listener = unix_listen(socket_path, 0600, err);

	if (listener < 0)
		return false;

	pid_t pid = fork();

	if (pid == 0)
		serve(listener);
	return pid > 0 || fail_errno(err, "cannot fork");
}
