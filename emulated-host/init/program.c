#include "emulated-host/init/program.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "common/io.h"
#include "common/log.h"
#include "common/scope.h"

void program_add_argument(struct program *program, char *word)
{
	program->argv = xreallocarray(program->argv, program->argc + 2, sizeof(char *));
	program->argv[program->argc++] = word;
	program->argv[program->argc] = NULL;
}

int program_open_output(struct program *program, size_t which, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0) {
		fail_errno(err, "cannot make a pipe");
		return -1;
	}
	io_set_nonblocking(ends[0]);
	program->outputs[which] = ends[1];
	return ends[0];
}

static _Noreturn void become(const struct program *program)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	setsid();
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(program->outputs[0], STDOUT_FILENO);
	dup2(program->outputs[1], STDERR_FILENO);
	clearenv();
	setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", 1);
	setenv("HOME", "/tmp", 1);
	execvp(program->argv[0], program->argv);

	int cause = errno;

	log_line("cannot run %s in the emulated host: %s%s", program->argv[0], strerror(cause),
		 cause == ENOENT ? "; --share DIR makes a folder visible there" : "");
	_exit(cause == ENOENT ? 127 : 126);
}

bool program_start(struct program *program, struct error *err)
{
	pid_t pid = fork();

	if (pid < 0)
		return fail_errno(err, "cannot fork");
	if (pid == 0)
		become(program);
	program->pid = pid;
	close_fd(&program->outputs[0]);
	close_fd(&program->outputs[1]);
	return true;
}
