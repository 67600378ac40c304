/* mayfly: the command line. It is a client of the public API, like any other. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "cli/command.h"
#include "common/log.h"

/* A closed standard stream becomes /dev/null, or the next socket opened would stand in for it. */
static void occupy_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			exit(EXIT_MAYFLY);
}

/* Ends as a program does that has not ignored SIGPIPE. */
static int end_by_broken_pipe(void)
{
	signal(SIGPIPE, SIG_DFL);
	raise(SIGPIPE);
	return EXIT_SIGNAL(SIGPIPE);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	occupy_standard_streams();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);

	int status = command_dispatch(argv + MIN(argc, 1), &err);

	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout))) {
		fail_errno(&err, "cannot write the output");
		if (err.kind == ERROR_CLOSED)
			err.kind = ERROR_CANCELLED;
		status = -1;
	}
	if (status >= 0)
		return status;
	if (err.kind == ERROR_CANCELLED)
		return end_by_broken_pipe();
	log_line("%s", err.message);
	return EXIT_MAYFLY;
}
