#include "vmm/launcher/cgroup_tree.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/io.h"
#include "common/scope.h"

#define MOUNT_POINT "/sys/fs/cgroup"
#define DAEMON_LEAF "mayfly-daemon"
#define KEEPER_LEAF "mayfly-keeper"
#define LIST_BYTES_MAX MiB(32)

/* By what right we take a cgroup. */
enum tenure {
	TENURE_OWN,	/* the daemon is in it */
	TENURE_TOP,	/* the same, and it is the root of what we see */
	TENURE_VACATED, /* the daemon is in its leaf */
	TENURE_LENT,
};

static const char *const controller_names[CONTROLLER_COUNT] = {
	[CONTROLLER_CPU] = "cpu",
	[CONTROLLER_MEMORY] = "memory",
	[CONTROLLER_PIDS] = "pids",
};

char *cgroup_tree_path_of(pid_t pid, struct error *err)
{
	scoped_heap char *list_path = xasprintf("/proc/%d/cgroup", pid);
	scoped_buf list = { 0 };
	struct statfs mounted;

	if (statfs(MOUNT_POINT, &mounted) < 0 || mounted.f_type != CGROUP2_SUPER_MAGIC) {
		fail_as(err, ERROR_UNAVAILABLE, "cgroup v2 is not mounted at " MOUNT_POINT);
		return NULL;
	}
	buf_add_text(&list, "\n");
	if (!io_read_file(AT_FDCWD, list_path, LIST_BYTES_MAX, &list, err))
		return NULL;

	const char *line = strstr(buf_text(&list), "\n0::/");
	const char *path = line ? line + strlen("\n0::/") : "";

	return xasprintf(MOUNT_POINT "/%.*s", (int)strcspn(path, "\n"), path);
}

static bool make_child(int dir_fd, const char *name, struct error *err)
{
	return mkdirat(dir_fd, name, 0700) == 0 || errno == EEXIST ||
	       fail_errno(err, "cannot make %s", name);
}

/* The daemon and we are; so is a container's init, in the container's own cgroup. */
static bool is_ours(long pid, bool is_top)
{
	return pid == getpid() || pid == getppid() || (is_top && pid == 1);
}

static bool is_hosts_root(int dir_fd)
{
	return faccessat(dir_fd, "cgroup.type", F_OK, 0) < 0;
}

static bool check_is_ours(int dir_fd, const struct buf *pids, bool is_top, struct error *err)
{
	bool has_us = false, has_others = false;

	for (char *rest = pids->data; rest && *rest; rest++) {
		long pid = strtol(rest, &rest, 10);

		has_us |= pid == getpid();
		has_others |= !is_ours(pid, is_top);
	}
	if (!has_us)
		return fail(err, "the daemon is not in it");
	return !has_others || is_hosts_root(dir_fd) || fail(err, "other processes share it");
}

/* Only a cgroup without processes can hand controllers down, the host's root excepted. */
static bool vacate(int dir_fd, enum tenure tenure, struct error *err)
{
	const char *leaf = tenure == TENURE_LENT ? KEEPER_LEAF : DAEMON_LEAF;
	scoped_heap char *procs = xasprintf("%s/cgroup.procs", leaf);
	scoped_buf pids = { 0 };

	if (!io_read_file(dir_fd, "cgroup.procs", LIST_BYTES_MAX, &pids, err))
		return false;
	if (tenure != TENURE_LENT && !check_is_ours(dir_fd, &pids, tenure == TENURE_TOP, err))
		return false;
	if (is_hosts_root(dir_fd))
		return true;
	if (!make_child(dir_fd, leaf, err))
		return false;
	for (char *rest = pids.data; rest && *rest;)
		if (!io_write_setting(dir_fd, procs, strsep(&rest, "\n"), err))
			return false;
	return true;
}

static bool hand_down(int start_fd, const char *controller)
{
	scoped_heap char *text = xasprintf("+%s", controller);
	struct error ignored;

	return io_write_setting(start_fd, "cgroup.subtree_control", text, &ignored) &&
	       io_write_setting(start_fd, CGROUP_TREE_BRANCH "/cgroup.subtree_control", text,
				&ignored);
}

static bool claim(struct cgroup_tree *tree, const char *start, enum tenure tenure,
		  struct error *err)
{
	scoped_fd int start_fd = open(start, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (start_fd < 0 || faccessat(start_fd, "cgroup.subtree_control", W_OK, 0) < 0)
		return fail_errno(err, "cannot change it");
	if (tenure != TENURE_VACATED && !vacate(start_fd, tenure, err))
		return false;
	if (!make_child(start_fd, CGROUP_TREE_BRANCH, err))
		return false;
	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		if (hand_down(start_fd, controller_names[i]))
			tree->controllers |= BIT(i);
	if (!tree->controllers)
		return fail(err, "it has no controllers to hand down");
	tree->fd = openat(start_fd, CGROUP_TREE_BRANCH, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return tree->fd >= 0 || fail_errno(err, "cannot open " CGROUP_TREE_BRANCH);
}

bool cgroup_tree_open(struct cgroup_tree *tree, const char *lent, struct error *err)
{
	scoped_heap char *start = lent ? xstrdup(lent) : cgroup_tree_path_of(getpid(), err);
	enum tenure tenure = TENURE_OWN;

	*tree = (struct cgroup_tree){ .fd = -1 };
	if (!start)
		return false;
	if (lent) {
		tenure = TENURE_LENT;
	} else if (streq(start, MOUNT_POINT "/")) {
		tenure = TENURE_TOP;
	} else if (ends_with(start, "/" DAEMON_LEAF)) {
		/* An earlier launcher has moved the daemon, or its service manager has. */
		tenure = TENURE_VACATED;
		*strrchr(start, '/') = '\0';
	}
	return claim(tree, start, tenure, err) || fail_context(err, "%.160s", start);
}

bool cgroup_tree_is_whole(const struct cgroup_tree *tree, struct error *err)
{
	scoped_buf names = { 0 };

	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		if (tree->controllers & BIT(i))
			continue;
		buf_add_text(&names, names.len ? " or " : "");
		buf_add_text(&names, controller_names[i]);
	}
	return !names.len || fail(err, "the daemon's cgroup has no %s controller", names.data);
}

bool cgroup_tree_prevents_swap(const struct cgroup_tree *tree, struct error *err)
{
	return access("/proc/swaps", F_OK) < 0 ||
	       faccessat(tree->fd, "memory.swap.max", F_OK, 0) == 0 ||
	       fail(err, "no cgroup keeps guests' memory out of swap");
}
