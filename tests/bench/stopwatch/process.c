#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/wait.h>

#include "common/scope.h"
#include "tests/bench/stopwatch/spawn.h"

/* What an interpreter expects of its host. */
static const char *const borrowed[] = { "/dev", "/proc", "/sys" };

/* The mounts are this job's alone. An ordinary user needs a user namespace to make them. */
static bool enter_root(struct trial *trial, struct error *err)
{
	const char *root = json_get_text(trial->job, "root");

	if (!root || trial->number > 0)
		return true;
	if ((unshare(CLONE_NEWNS) < 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return fail_errno(err, "cannot make a mount namespace (root can)");
	for (size_t i = 0; i < ARRAY_LEN(borrowed); i++) {
		scoped_heap char *target = xasprintf("%s%s", root, borrowed[i]);

		if (mount(borrowed[i], target, NULL, MS_BIND | MS_REC, NULL) < 0)
			return fail_errno(err, "cannot mount %s", target);
	}
	return (chroot(root) == 0 && chdir("/") == 0) || fail_errno(err, "cannot enter %s", root);
}

static bool prepare(struct trial *trial, struct error *err)
{
	if (json_is_true(json_object_get(trial->job, "fixed_addresses")) &&
	    personality(ADDR_NO_RANDOMIZE) < 0)
		return fail_errno(err, "cannot turn address randomization off");
	return enter_root(trial, err);
}

static bool run(struct trial *trial, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "cannot make a pipe");

	scoped_fd int ours = ends[0];
	bool has_started = spawn_start(trial, "/", ends[1], err);

	close(ends[1]);
	if (!has_started)
		return false;

	/* The clock stops at the answer's last byte. With none, it stops at the end. */
	size_t len = strlen(json_get_text(trial->job, "stdout") ?: "");

	return len > 0 ? io_read(ours, buf_extend(&trial->answer, len), len, WAIT_FOREVER, err)
		       : io_read_rest(ours, ANSWER_BYTES_MAX, &trial->answer, err);
}

static bool check(struct trial *trial, struct error *err)
{
	const char *output = buf_text(&trial->answer);
	int status = -1;

	waitpid(trial->pid, &status, 0);
	trial->pid = 0;
	return (status == 0 && streq(output, json_get_text(trial->job, "stdout") ?: "")) ||
	       fail(err, "a wrong answer, with the wait status %d: %s", status, output);
}

const struct contender plain_process = { "process", prepare, run, check, spawn_reap };
