/*
 * warden THREAD ATTEMPT...: plays the daemon, with its real launcher and supervisor, and has an
 * inmate make each attempt. Prints "ATTEMPT OUTCOME CGROUP" for each. The outcome is "done", the
 * name of an errno, or "violation". With SPARE in the environment, the inmates outlive it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "api/core/supervisor.h"
#include "common/log.h"
#include "common/scope.h"
#include "tests/jail/inmate.h"

#define PATIENCE SECONDS(60)

static const char *await_outcome(int sock, const struct ward *ward)
{
	struct error err;
	int error;

	if (io_read(sock, &error, sizeof(error), WAIT_FOR(PATIENCE), &err))
		return error ? strerrorname_np(error) : "done";
	return ward_broke_filter(ward, WAIT_FOR(PATIENCE)) ? "violation" : "lost";
}

static bool watch_attempt(struct launcher *launcher, struct supervisor *supervisor,
			  const struct order *order, struct error *err)
{
	struct vm_size size = { 1, MEMORY_MIB_MIN, DISK_MIB_MIN };
	struct vmm_process process;
	scoped_buf cgroup = { 0 };
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "cannot make a socket pair");

	scoped_fd int ours = pair[0];
	scoped_fd int theirs = pair[1];

	if (!io_write(ours, order, sizeof(*order), WAIT_FOREVER, err) ||
	    !launcher_launch(launcher, &size, theirs, &process, err))
		return false;
	close_fd(&theirs);
	io_set_nonblocking(ours);

	struct ward *ward = supervisor_adopt(supervisor, &process);
	const char *outcome = await_outcome(ours, ward);
	scoped_heap char *path = xasprintf("/proc/%d/cgroup", process.pid);

	io_read_file(AT_FDCWD, path, KiB(4), &cgroup, err);
	printf("%s %s %s", order->attempt, outcome, buf_text(&cgroup));
	if (!getenv("SPARE")) {
		ward_release(ward);
		return true;
	}

	struct process_name name;

	ward_leave(ward);
	return process_name_of(process.pid, &name, err) &&
	       launcher_spare(launcher, &name, NULL, err);
}

int main(int argc, char **argv)
{
	struct jail_settings settings = { .first_uid = JAIL_FIRST_UID_DEFAULT,
					  .uid_count = JAIL_UID_COUNT_DEFAULT };
	struct error err;
	struct launcher *launcher = launcher_start(&settings, &err);
	struct supervisor *supervisor = launcher ? supervisor_start(&err) : NULL;
	bool fine = supervisor != NULL;

	for (int i = 2; fine && i < argc; i++) {
		struct order order = { 0 };

		snprintf(order.thread, sizeof(order.thread), "%s", argv[1]);
		snprintf(order.attempt, sizeof(order.attempt), "%s", argv[i]);
		fine = watch_attempt(launcher, supervisor, &order, &err);
	}
	if (!fine) {
		log_line("%s", err.message);
		return 1;
	}
	supervisor_stop(supervisor);
	launcher_stop(launcher);
	return 0;
}
