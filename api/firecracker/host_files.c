#include "api/firecracker/host_files.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/unix.h"

#define WITHOUT_WAITING (O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

int open_image(const char *what, const char *path, bool is_writable, struct error *err)
{
	scoped_fd int fd = open(path, (is_writable ? O_RDWR : O_RDONLY) | WITHOUT_WAITING);
	struct stat info;

	if (fd < 0 || fstat(fd, &info) < 0 || fcntl(fd, F_SETFL, 0) < 0)
		fail_errno(err, "cannot open the %s %.600s%s", what, path,
			   is_writable ? " for writing" : "");
	else if (!S_ISREG(info.st_mode) && !S_ISBLK(info.st_mode))
		fail(err, "the %s %.600s is neither a file nor a block device", what, path);
	else
		return take_fd(&fd);
	err->kind = ERROR_INVALID;
	return -1;
}

/* Linux reports a failed write once to each open file description, so this takes its own. */
bool sync_image(int fd, struct error *err)
{
	scoped_heap char *path = xasprintf("/proc/self/fd/%d", fd);
	scoped_fd int own = open(path, O_RDONLY | WITHOUT_WAITING);

	if (own < 0)
		return fail_errno(err, "cannot open it again");
	return fdatasync(own) == 0 || fail_errno(err, "cannot write it");
}

/* A FIFO that is open both ways needs no reader. */
int open_outlet(const char *path, struct error *err)
{
	int fd = open(path, O_RDWR | O_APPEND | O_CREAT | WITHOUT_WAITING, 0666);

	if (fd < 0) {
		fail_errno(err, "cannot write to %.600s", path);
		err->kind = ERROR_INVALID;
	}
	return fd;
}

int open_memory(const void *bytes, size_t len, struct error *err)
{
	scoped_fd int fd = memfd_create("mayfly", MFD_CLOEXEC);

	if (fd < 0)
		fail_errno(err, "cannot make a file in memory");
	return fd >= 0 && io_pwrite(fd, bytes, len, 0, err) ? take_fd(&fd) : -1;
}

static const char *tap_advice(int cause)
{
	switch (cause) {
	case EPERM:
		return "; make it for this user first, with `ip tuntap add NAME mode tap user "
		       "USER`";
	case EBUSY:
		return "; another interface or program has it";
	case EINVAL:
		return "; it must be a TAP device with one queue";
	default:
		return "";
	}
}

int open_tap(const char *name, struct error *err)
{
	scoped_fd int fd = open("/dev/net/tun", O_RDWR | WITHOUT_WAITING);
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (fd >= 0 && ioctl(fd, TUNSETIFF, &request) == 0)
		return take_fd(&fd);
	fail_errno(err, "cannot open the TAP device %s%s", name,
		   fd < 0 ? " through /dev/net/tun" : "");
	fail_as(err, ERROR_INVALID, "%s%s", err->message, fd < 0 ? "" : tap_advice(errno));
	return -1;
}

struct socket_file *socket_file_open(const char *path, struct error *err)
{
	mode_t mask = umask(077);
	struct stat info = { 0 };

	umask(mask);

	int listener = unix_listen(path, 0777 & ~mask, err);

	if (listener < 0)
		return NULL;
	lstat(path, &info);

	struct socket_file *file = NEW(struct socket_file);

	*file = (struct socket_file){ listener, xstrdup(path), info.st_dev, info.st_ino };
	return file;
}

/* Firecracker leaves its sockets behind, so its users remove them, and may be quicker than we. */
void socket_file_close(struct socket_file *file)
{
	struct stat info;

	if (lstat(file->path, &info) == 0 && info.st_dev == file->device &&
	    info.st_ino == file->inode)
		unlink(file->path);
	close_fd(&file->listener);
	free(file->path);
	free(file);
}
