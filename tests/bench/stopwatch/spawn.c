#include "tests/bench/stopwatch/spawn.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/scope.h"

/* The caller frees the array, and `strings` keeps what it points to. */
static char **vector_of(const json_t *strings)
{
	char **vector = xcalloc(json_array_size(strings) + 1, sizeof(*vector));

	for (size_t i = 0; i < json_array_size(strings); i++)
		vector[i] = (char *)json_string_value(json_array_get(strings, i));
	return vector;
}

/* posix_spawn() would add two system calls for each of the 64 signals. We have no handlers. */
static pid_t start(char **argv, char **env, const char *folder, int output)
{
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	pid_t pid = vfork();

	if (pid == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir(folder) == 0 &&
		    dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
			execve(argv[0], argv, env);
		_exit(127);
	}
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	return pid;
}

bool spawn_start(struct trial *trial, const char *folder, int output, struct error *err)
{
	scoped_heap char **argv = vector_of(json_object_get(trial->job, "argv"));
	scoped_heap char **env = vector_of(json_object_get(trial->job, "env"));

	if (!argv[0])
		return fail(err, "the job has no \"argv\"");
	trial->pid = start(argv, env, folder, output);
	return trial->pid > 0 || fail_errno(err, "cannot start %s", argv[0]);
}

void spawn_reap(struct trial *trial)
{
	if (trial->pid > 0) {
		kill(trial->pid, SIGKILL);
		waitpid(trial->pid, NULL, 0);
	}
	trial->pid = 0;
}
