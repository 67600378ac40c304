#include "emulated-host/relay/tool.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "common/log.h"
#include "common/scope.h"

char *relay_tool_find(const char *name, const char *package, struct error *err)
{
	const char *search = getenv("PATH");
	scoped_heap char *folders = xasprintf("%s:/usr/sbin:/sbin", search ? search : "/usr/bin");
	char *rest;

	for (char *dir = strtok_r(folders, ":", &rest); dir; dir = strtok_r(NULL, ":", &rest)) {
		scoped_heap char *path = xasprintf("%s/%s", dir, name);

		if (access(path, X_OK) == 0)
			return take(path);
	}
	fail_as(err, ERROR_NOT_FOUND,
		"the emulated host needs %s; install it with `sudo apt-get install %s`", name,
		package);
	return NULL;
}

static _Noreturn void become(char *const *argv, int output_fd, const int *kept, pid_t parent)
{
	sigset_t none;

	/* The parent may have died before the request was in place. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(1);
	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output_fd, STDOUT_FILENO);
	dup2(output_fd, STDERR_FILENO);
	for (; *kept >= 0; kept++)
		fcntl(*kept, F_SETFD, 0);
	execv(argv[0], argv);
	log_line("cannot run %s: %s", argv[0], strerror(errno));
	_exit(1);
}

pid_t relay_tool_start(char *const *argv, int output_fd, const int *kept, struct error *err)
{
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid == 0)
		become(argv, output_fd, kept, parent);
	if (pid < 0)
		fail_errno(err, "cannot start %s", argv[0]);
	return pid;
}
