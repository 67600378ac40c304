#include "cli/stamp.h"

#include <fcntl.h>

#include "cli/sibling.h"
#include "common/io.h"
#include "common/scope.h"

#define STAMP_NAME "daemon.stamp"
#define STAMP_MAGIC UINT64_C(0x31504d545359464d) /* "MFYSTMP1" */

struct stamp {
	uint64_t magic;
	int64_t pid;
	int64_t newest_ns;
};

static bool read_stamp(const struct site *site, struct stamp *stamp)
{
	scoped_heap char *path = site_path(site, STAMP_NAME);
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct error ignored;

	return fd >= 0 && io_pread(fd, stamp, sizeof(*stamp), 0, &ignored) &&
	       stamp->magic == STAMP_MAGIC;
}

bool stamp_write(const struct site *site, struct error *err)
{
	struct stamp stamp = { STAMP_MAGIC, getpid(), sibling_newest() };
	scoped_heap char *path = site_path(site, STAMP_NAME);
	scoped_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0)
		return fail_errno(err, "cannot make %s", path);
	return io_pwrite(fd, &stamp, sizeof(stamp), 0, err) || fail_context(err, "%s", path);
}

void stamp_remove_stale(const struct site *site)
{
	scoped_heap char *path = site_path(site, STAMP_NAME);
	struct stamp stamp;

	if (read_stamp(site, &stamp) && stamp.pid != getpid() && !site_is_locked(site))
		unlink(path);
}

bool stamp_is_outdated(const struct site *site)
{
	struct stamp stamp;

	return read_stamp(site, &stamp) && sibling_newest() > stamp.newest_ns;
}
