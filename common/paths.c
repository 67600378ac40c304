#include "common/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/scope.h"

char *path_of_program(const char *name)
{
	char self[PATH_MAX] = "";

	/* Without /proc the path comes out relative, and opening it reports the trouble. */
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		self[0] = '\0';
	return xasprintf("%s/%s", dirname(self), name);
}

char *path_of_asset(const char *name)
{
	scoped_heap char *sibling = path_of_program("sibling");

	return xasprintf("%s/share/mayfly/%s", dirname(dirname(sibling)), name);
}

bool path_make_dirs(const char *path, mode_t mode, struct error *err)
{
	scoped_heap char *prefix = xasprintf("%s/", path);

	for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(prefix, mode) < 0 && errno != EEXIST)
			return fail_errno(err, "cannot make the folder %s", prefix);
		*slash = '/';
	}
	return true;
}

int path_lock_home(const char *home, struct error *err)
{
	if (!path_make_dirs(home, 0700, err))
		return -1;

	scoped_heap char *path = xasprintf("%s/lock", home);
	scoped_fd int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0)
		return take_fd(&fd);
	if (errno == EWOULDBLOCK)
		fail_as(err, ERROR_CONFLICT,
			"a daemon already serves %s; `mayfly shutdown` stops it", home);
	else
		fail_errno(err, "cannot lock %s", path);
	return -1;
}

bool path_home_is_locked(const char *home)
{
	scoped_heap char *path = xasprintf("%s/lock", home);
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_RDLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
