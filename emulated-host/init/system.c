#include "emulated-host/init/system.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "common/io.h"
#include "common/paths.h"
#include "emulated-host/init/network.h"

#define OPEN_FILES_MAX (1 << 20)
#define CLOCK_TOLERANCE_MS 50
#define LINK_TIMEOUT SECONDS(30)
#define CALIBRATION_TIMEOUT SECONDS(30)
#define RETRY_MS 4
#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"

struct mount_point {
	const char *source;
	const char *path;
	const char *type;
	unsigned long flags;
	const char *options;
};

static const struct mount_point mount_points[] = {
	{ "proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL },
	{ "sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL },
	{ "cgroup2", "/sys/fs/cgroup", "cgroup2", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL },
	{ "devtmpfs", "/dev", "devtmpfs", MS_NOSUID, NULL },
	{ "devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, NULL },
	{ "tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, NULL },
	{ "tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755" },
	{ "tmpfs", "/tmp", "tmpfs", MS_NOSUID | MS_NODEV, NULL },
	{ "/dev/vda", "/state", "ext4", MS_NOSUID | MS_NODEV | MS_NOATIME,
	  "discard,noinit_itable,no_prefetch_block_bitmaps" },
};

struct link {
	const char *path;
	const char *target;
};

static const struct link device_links[] = {
	{ "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "fd/0" },
	{ "/dev/stdout", "fd/1" },
	{ "/dev/stderr", "fd/2" },
};

static const struct link usr_links[] = {
	{ "/bin", "usr/bin" },
	{ "/sbin", "usr/sbin" },
	{ "/lib", "usr/lib" },
	{ "/lib64", "usr/lib64" },
};

static bool make_links(const struct link *links, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (symlink(links[i].target, links[i].path) < 0 && errno != EEXIST)
			return fail_errno(err, "cannot make the link %s", links[i].path);
	return true;
}

static bool mount_at(const struct mount_point *point, struct error *err)
{
	if (!path_make_dirs(point->path, 0755, err))
		return false;
	if (mount(point->source, point->path, point->type, point->flags, point->options) < 0)
		return fail_errno(err, "cannot mount %s", point->path);
	return true;
}

/*
 * The kernel measures the TSC roughly at first, and well a second later. KVM keeps the rate that it
 * finds when it is loaded. If that turns out 250 ppm too low, no guest's timer works. A kernel
 * that never manages the second measurement keeps the first, so the deadline is no failure.
 */
static bool await_calibration(struct error *err)
{
	if (!mount_at(&(struct mount_point){ "sysfs", "/sys", "sysfs", 0, NULL }, err))
		return false;
	for (int64_t deadline = now_ms() + CALIBRATION_TIMEOUT; now_ms() < deadline;) {
		scoped_buf sources = { 0 };

		if (!io_read_file(AT_FDCWD, CLOCK_SOURCES, KiB(4), &sources, err))
			return false;
		if (!strstr(buf_text(&sources), "tsc-early"))
			break;
		poll(NULL, 0, RETRY_MS);
	}
	return umount("/sys") == 0 || fail_errno(err, "cannot unmount /sys");
}

/* The build numbers the modules, so that each sorts after those it needs. */
static bool load_modules(struct error *err)
{
	__attribute__((cleanup(globfree))) glob_t modules = { 0 };

	if (glob("/modules/*.ko", 0, NULL, &modules) != 0)
		return fail(err, "the initramfs has no modules");
	for (char **path = modules.gl_pathv; *path; path++) {
		scoped_fd int fd = open(*path, O_RDONLY | O_CLOEXEC);

		if (fd < 0 || syscall(SYS_finit_module, fd, "", 0) < 0)
			return fail_errno(err, "cannot load %s", *path);
		unlink(*path);
	}
	rmdir("/modules");
	return true;
}

/* pivot_root(), which a jail needs, refuses the kernel's first mount but takes a bind of it. */
static bool remount_root(struct error *err)
{
	if (!mount_at(&(struct mount_point){ "/", "/mnt", NULL, MS_BIND, NULL }, err))
		return false;
	if (chdir("/mnt") < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
		return fail_errno(err, "cannot move the root");
	return true;
}

/* However busy the one CPU is, the heartbeat must get its turn. */
static bool take_priority(struct error *err)
{
	struct sched_param priority = { .sched_priority = 1 };

	return sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority) == 0 ||
	       fail_errno(err, "cannot take real-time priority");
}

bool system_boot(struct error *err)
{
	if (!await_calibration(err) || !load_modules(err) || !remount_root(err))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(mount_points); i++)
		if (!mount_at(&mount_points[i], err))
			return false;
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ OPEN_FILES_MAX, OPEN_FILES_MAX }) < 0)
		return fail_errno(err, "cannot raise the limit on open files");
	return make_links(device_links, ARRAY_LEN(device_links), err) && network_boot(err) &&
	       take_priority(err);
}

/* The port appears, and later turns writable, as QEMU's control messages come in. */
int system_open_link(struct error *err)
{
	scoped_fd int fd = -1;

	for (int64_t deadline = now_ms() + LINK_TIMEOUT; now_ms() < deadline;) {
		if (fd < 0)
			fd = open("/dev/vport0p1", O_RDWR | O_CLOEXEC);

		struct pollfd port = { .fd = fd, .events = POLLOUT };

		if (poll(&port, 1, 0) == 1 && port.revents == POLLOUT)
			return take_fd(&fd);
		poll(NULL, 0, RETRY_MS);
	}
	fail(err, "the serial port to the relay did not come up");
	return -1;
}

bool system_mount_share(size_t index, const char *path, struct error *err)
{
	scoped_heap char *tag = xasprintf(HOST_SHARE_TAG, index);
	const struct mount_point share = {
		tag, path, "9p", MS_RDONLY | MS_NODEV,
		"trans=virtio,version=9p2000.L,msize=512000,cache=loose,access=any"
	};

	return mount_at(&share, err);
}

bool system_link_usr(struct error *err)
{
	return make_links(usr_links, ARRAY_LEN(usr_links), err);
}

bool system_write_file(const struct host_file *file, const char *bytes, size_t len,
		       struct error *err)
{
	int flags = O_WRONLY | O_CLOEXEC | (file->offset == 0 ? O_CREAT | O_TRUNC : 0);
	scoped_fd int fd = open(file->path, flags, file->mode);

	if (fd < 0)
		return fail_errno(err, "cannot make %s", file->path);
	return io_pwrite(fd, bytes, len, file->offset, err) || fail_context(err, "%s", file->path);
}

/* The relay read its clock during the round trip, so the true time now lies within a known span. */
void system_correct_clock(const struct host_time *answer)
{
	int64_t doubt = (now_ms() - answer->asked_ms) / 2;
	int64_t likely = answer->wall_ms + doubt;

	if (llabs(wall_ms() - likely) > doubt + CLOCK_TOLERANCE_MS)
		clock_settime(CLOCK_REALTIME,
			      &(struct timespec){ likely / 1000, likely % 1000 * 1000000 });
}

bool system_unmount_state(struct error *err)
{
	/* The sync keeps the data even if something that the program mounted is in the way. */
	sync();
	return umount2("/state", MNT_DETACH) == 0 || fail_errno(err, "cannot unmount /state");
}
