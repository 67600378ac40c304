#include "emulated-host/relay/disk.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "common/scope.h"
#include "emulated-host/relay/tool.h"

#define DISK_BYTES GiB(512)

static bool format(int fd, struct error *err)
{
	scoped_heap char *mkfs = relay_tool_find("mkfs.ext4", "e2fsprogs", err);
	scoped_heap char *path = xasprintf("/proc/self/fd/%d", fd);
	int status;

	if (!mkfs)
		return false;

	/* Listed whole, so that the host's mke2fs.conf has no say. */
	char features[] = "none,has_journal,ext_attr,dir_index,dir_nlink,filetype,extent,flex_bg,"
			  "sparse_super,sparse_super2,large_file,huge_file,extra_isize,uninit_bg";
	/* A new sparse file reads as zeros, so neither inode tables nor journal need writing. */
	char lazily[] = "lazy_itable_init=1,lazy_journal_init=1,nodiscard";
	char *const argv[] = { mkfs, "-qF",    "-b4096", "-I256", "-i262144", "-m0", "-Jsize=64",
			       "-O", features, "-E",	 lazily,  path,	      NULL };
	pid_t pid = relay_tool_start(argv, STDERR_FILENO, (int[]){ fd, -1 }, err);

	if (pid < 0)
		return false;
	return (waitpid(pid, &status, 0) == pid && status == 0) || fail(err, "%s failed", mkfs);
}

/* The disk takes its name only when it is whole. */
static bool create(const char *path, struct error *err)
{
	scoped_heap char *draft = xasprintf("%s.new", path);

	unlink(draft);

	scoped_fd int fd = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || ftruncate(fd, DISK_BYTES) < 0)
		return fail_errno(err, "cannot make the sparse file %s", draft);
	if (!format(fd, err))
		return fail_context(err, "cannot format %s", draft);
	if (fsync(fd) < 0 || rename(draft, path) < 0)
		return fail_errno(err, "cannot make %s", path);
	return true;
}

int relay_disk_open(const char *home, struct error *err)
{
	scoped_heap char *path = xasprintf("%s/state.ext4", home);

	if (access(path, F_OK) < 0 && errno == ENOENT && !create(path, err))
		return -1;

	scoped_fd int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0 || flock(fd, LOCK_EX) < 0) {
		fail_errno(err, "cannot open %s", path);
		return -1;
	}
	return take_fd(&fd);
}
