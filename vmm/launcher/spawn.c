#include "vmm/launcher/spawn.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/io.h"
#include "common/log.h"
#include "common/scope.h"
#include "vmm/launcher/cgroup.h"

#define NAMESPACES \
	(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWCGROUP)
#define OPEN_FILES_MAX 1024

struct child {
	const struct spawn *spawn;
	uint64_t flags;
	uid_t uid; /* the launcher's, which a new user namespace hides */
	gid_t gid;
	bool outside_cgroup; /* made by the older clone, which cannot put it there */
};

/* In the child. */

static bool redirect_streams(const struct child *child, struct error *err)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(child->spawn->output_fd, fd) < 0)
			return fail_errno(err, "cannot redirect a stream");
	return true;
}

/* A cgroup namespace is rooted where its maker stands, so that comes after the move. */
static bool join_cgroup(const struct child *child, struct error *err)
{
	if (!child->outside_cgroup)
		return true;
	if (!io_write_setting(child->spawn->cgroup_fd, "cgroup.procs", "0", err))
		return false;
	return unshare((int)(child->flags & CLONE_NEWCGROUP)) == 0 ||
	       fail_errno(err, "cannot make a cgroup namespace");
}

/* Only the namespace's root keeps its capabilities over an exec. */
static bool map_user(const struct child *child, struct error *err)
{
	scoped_heap char *uid_map = xasprintf("0 %u 1", child->uid);
	scoped_heap char *gid_map = xasprintf("0 %u 1", child->gid);

	return !(child->flags & CLONE_NEWUSER) ||
	       (io_write_setting(AT_FDCWD, "/proc/self/setgroups", "deny", err) &&
		io_write_setting(AT_FDCWD, "/proc/self/gid_map", gid_map, err) &&
		io_write_setting(AT_FDCWD, "/proc/self/uid_map", uid_map, err));
}

/* Every other descriptor of the launcher's closes on exec. */
static bool place_listener(const struct child *child, struct error *err)
{
	int listener = child->spawn->listener;

	return listener < 0 ||
	       (dup2(listener, VMM_LISTENER_FD) >= 0 && fcntl(VMM_LISTENER_FD, F_SETFD, 0) == 0) ||
	       fail_errno(err, "cannot pass the socket on");
}

static bool lower_limits(const struct child *child, struct error *err)
{
	const struct vm_size *size = &child->spawn->size;
	bool has_foreign_drives = size->disk_mib == 0; /* its owner's files, of any size */
	bool has_own_uid = jail_has(&child->spawn->plan, JAIL_UID);
	const struct {
		unsigned resource;
		rlim_t most;
	} limits[] = {
		{ RLIMIT_CORE, 0 },
		{ RLIMIT_NOFILE, OPEN_FILES_MAX },
		/* The scratch file, or a snapshot's memory with its header. */
		{ RLIMIT_FSIZE, has_foreign_drives
					? RLIM_INFINITY
					: MiB(MAX(size->disk_mib, size->memory_mib)) + MiB(1) },
		/* This counts all of a user's threads. */
		{ RLIMIT_NPROC, has_own_uid ? cgroup_tasks_for(size) : RLIM_INFINITY },
		{ RLIMIT_MSGQUEUE, 0 },
		{ RLIMIT_NICE, 0 },
		{ RLIMIT_RTPRIO, 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
		struct rlimit limit = { 0 };

		getrlimit(limits[i].resource, &limit);
		limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, limits[i].most);
		if (setrlimit(limits[i].resource, &limit) < 0)
			return fail_errno(err, "cannot lower a limit");
	}
	return true;
}

static bool exec_vmm(const struct child *child, struct error *err)
{
	const struct spawn *spawn = child->spawn;
	scoped_heap char *features = xasprintf("%lu", spawn->plan.features);
	scoped_heap char *uid = xasprintf("%lu", spawn->plan.uid);
	char *mode = spawn->listener < 0 ? "--try-jail" : "--serve";

	fexecve(spawn->program_fd, (char *[]){ "mayfly-vmm", mode, features, uid, NULL }, environ);
	return fail_errno(err, "cannot start mayfly-vmm");
}

static _Noreturn void become_vmm(const struct child *child)
{
	static bool (*const stages[])(const struct child *, struct error *) = {
		redirect_streams, join_cgroup, map_user, place_listener, lower_limits, exec_vmm,
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(stages) && stages[i](child, &err);)
		i++;
	log_line("%s", err.message);
	_exit(127);
}

/* In the launcher. */

static long clone_into_cgroup(const struct child *child, int *pidfd)
{
	int cgroup_fd = child->spawn->cgroup_fd;
	struct clone_args args = {
		.flags = child->flags | (cgroup_fd < 0 ? 0 : CLONE_INTO_CGROUP),
		.pidfd = (uintptr_t)pidfd,
		.exit_signal = child->flags & CLONE_PARENT ? 0 : SIGCHLD,
		.cgroup = cgroup_fd < 0 ? 0 : (unsigned)cgroup_fd,
	};

	return syscall(SYS_clone3, &args, sizeof(args));
}

/* Container runtimes refuse clone3, since their filters cannot read its flags. */
static long clone_plainly(struct child *child, int *pidfd)
{
	child->outside_cgroup = child->spawn->cgroup_fd >= 0;

	uint64_t postponed = child->outside_cgroup ? CLONE_NEWCGROUP : 0;

	return syscall(SYS_clone, (child->flags & ~postponed) | SIGCHLD, NULL, pidfd, NULL, NULL);
}

int spawn_vmm(const struct spawn *spawn, pid_t *pid, struct error *err)
{
	struct child child = { spawn, CLONE_PIDFD, geteuid(), getegid(), false };
	int pidfd = -1;

	if (spawn->listener >= 0)
		child.flags |= CLONE_PARENT;
	if (jail_has(&spawn->plan, JAIL_NAMESPACES))
		child.flags |= NAMESPACES | (child.uid == 0 ? 0 : CLONE_NEWUSER);

	long made = clone_into_cgroup(&child, &pidfd);

	if (made < 0)
		made = clone_plainly(&child, &pidfd);
	if (made == 0)
		become_vmm(&child);
	if (made < 0) {
		fail_errno(err, "cannot start a VMM");
		return -1;
	}
	*pid = (pid_t)made;
	return pidfd;
}
