#include "api/store/ballast.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/scope.h"

#define BALLAST_BYTES MiB(4)
#define PORTION_BYTES KiB(256)

void ballast_take_on(const char *path)
{
	scoped_fd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (lseek(fd, 0, SEEK_END) < (off_t)BALLAST_BYTES)
		posix_fallocate(fd, 0, BALLAST_BYTES);
}

bool ballast_drop_some(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 && info.st_size > 0 &&
	       truncate(path, MAX(info.st_size - (off_t)PORTION_BYTES, 0)) == 0;
}
