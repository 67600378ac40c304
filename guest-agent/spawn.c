/*
 * The child borrows the agent's memory until it execs, which saves copying page tables and faulting
 * them in again. So it may not allocate, and it changes its ids by system call: glibc's wrappers
 * would change those of the agent's threads too.
 */
#include "guest-agent/spawn.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/scope.h"

#define BUSY_TRIES 100
#define BUSY_PAUSE_MS 10
#define CHILD_STACK_BYTES KiB(32)

struct child {
	struct spawn *plan;
	const char **shell_argv; /* "sh", a gap for the file, then the arguments */
};

static const char *search_path(const char **env)
{
	for (; *env; env++)
		if (starts_with(*env, "PATH="))
			return *env + strlen("PATH=");
	return "/usr/bin:/bin";
}

/* Returns why it failed. A file that is no program is a shell script without a #! line. */
static int exec_file(const struct child *child, const char *path)
{
	char *const *env = (char *const *)child->plan->env;

	/*
	 * Until its own exec, another child has all our descriptors, one that wrote this file too.
	 */
	for (int tries = 0; execve(path, (char *const *)child->plan->argv, env) < 0 &&
			    errno == ETXTBSY && tries < BUSY_TRIES;
	     tries++)
		syscall(SYS_poll, NULL, 0, BUSY_PAUSE_MS);
	if (errno != ENOEXEC)
		return errno;
	child->shell_argv[1] = path;
	execve("/bin/sh", (char *const *)child->shell_argv, env);
	return ENOEXEC;
}

static int exec_program(const struct child *child)
{
	const char *name = child->plan->argv[0];
	int error = ENOENT;

	if (strchr(name, '/') || !*name)
		return exec_file(child, name);
	for (const char *dir = search_path(child->plan->env), *end;; dir = end + 1) {
		char path[PATH_MAX];
		size_t len = (size_t)((end = strchrnul(dir, ':')) - dir);

		if (len + strlen(name) + sizeof("/") <= sizeof(path)) {
			stpcpy(stpcpy(mempcpy(path, dir, len), len ? "/" : ""), name);

			int this_error = exec_file(child, path);

			if (this_error != ENOENT && this_error != ENOTDIR)
				error = this_error;
		}
		if (!*end)
			return error;
	}
}

static bool become_task(const struct spawn *plan)
{
	const struct account *user = plan->account;
	sigset_t none;

	for (int fd = 0; fd < 3; fd++)
		if (dup2(plan->stdio[fd], fd) < 0)
			return false;
	sigemptyset(&none);
	return cgroup_join(plan->cgroup) && setsid() >= 0 && setpriority(PRIO_PROCESS, 0, 0) == 0 &&
	       signal(SIGPIPE, SIG_DFL) != SIG_ERR && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
	       (!plan->has_terminal || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0) &&
	       syscall(SYS_setgroups, user->group_count, user->groups) == 0 &&
	       syscall(SYS_setgid, user->groups[0]) == 0 && syscall(SYS_setuid, user->uid) == 0;
}

static bool enter_folder(struct spawn *plan)
{
	if (chdir(plan->cwd) == 0)
		return true;
	plan->culprit = plan->cwd;
	return false;
}

static int child_main(void *arg)
{
	const struct child *child = arg;

	child->plan->error =
		become_task(child->plan) && enter_folder(child->plan) ? exec_program(child) : errno;
	return child->plan->error == ENOENT ? 127 : 126;
}

const char **spawn_list(const json_t *array)
{
	const char **list = xcalloc(json_array_size(array) + 1, sizeof(*list));

	for (size_t i = 0; i < json_array_size(array); i++)
		list[i] = json_string_value(json_array_get(array, i));
	return list;
}

bool spawn(struct spawn *plan, pid_t *pid, struct error *err)
{
	_Alignas(16) char stack[CHILD_STACK_BYTES];
	size_t argc = 0;

	while (plan->argv[argc])
		argc++;

	scoped_heap const char **shell_argv = xcalloc(argc + 2, sizeof(*shell_argv));
	struct child child = { plan, shell_argv };

	shell_argv[0] = "sh";
	memcpy(shell_argv + 1, plan->argv, argc * sizeof(*shell_argv));
	plan->error = 0;
	plan->culprit = plan->argv[0];
	return clone(child_main, stack + sizeof(stack),
		     CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID | SIGCHLD, &child, pid) > 0 ||
	       fail_errno(err, "cannot start a process");
}
