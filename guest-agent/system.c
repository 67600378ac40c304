#include "guest-agent/system.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "common/agent_protocol.h"
#include "common/io.h"
#include "common/scope.h"

#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)
#define EXT4_BLOCK KiB(4)
#define UPPER "/scratch/upper"
#define NOTHING_SPECIAL (MS_NOSUID | MS_NODEV | MS_NOEXEC)

/* Makes the folder `target` and, given a `type`, mounts that on it. */
struct mount {
	const char *target, *type, *source;
	unsigned long flags;
	const char *options;
};

/* In the initramfs. A new scratch disk reads as zeros, so its inode tables need no clearing. */
static const struct mount disk_mounts[] = {
	{ "/dev", "devtmpfs", "dev", 0, NULL },
	{ "/scratch", "ext4", "/dev/vdb", MS_NOATIME, "noinit_itable,no_prefetch_block_bitmaps" },
};

/* Without xino, a file would seem to be on another file system than its folder. */
static const struct mount overlay_mounts[] = {
	{ "/image", "erofs", "/dev/vda", MS_RDONLY, NULL },
	{ .target = UPPER },
	{ .target = "/scratch/work" },
	{ "/root", "overlay", "root", MS_NOATIME,
	  "lowerdir=/image,upperdir=" UPPER ",workdir=/scratch/work,xino=on" },
};

static const struct mount imported_mount = { "/root", "bind", UPPER IMPORTED_ROOT, MS_BIND, NULL };

/* In the new root. Without favordynmods, each move into a cgroup waits out an RCU grace period. */
static const struct mount kernel_mounts[] = {
	{ "/proc", "proc", "proc", NOTHING_SPECIAL, NULL },
	{ "/sys", "sysfs", "sys", NOTHING_SPECIAL, NULL },
	{ "/sys/fs/cgroup", "cgroup2", "cgroup", NOTHING_SPECIAL, "favordynmods" },
	{ "/dev", "devtmpfs", "dev", MS_NOSUID, NULL },
	{ "/dev/pts", "devpts", "pts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666" },
	{ "/dev/shm", "tmpfs", "shm", MS_NOSUID | MS_NODEV, NULL },
};

static const struct {
	const char *path, *target;
} links[] = {
	{ "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "/proc/self/fd/0" },
	{ "/dev/stdout", "/proc/self/fd/1" },
	{ "/dev/stderr", "/proc/self/fd/2" },
};

static const struct {
	const char *path, *value;
} settings[] = {
	/* The task's cgroup is the limit, and meeting it has one outcome: out of memory. */
	{ "/proc/sys/vm/overcommit_memory", "1" },
	{ "/proc/sys/vm/oom_dump_tasks", "0" },
	/* Nothing needs these timers, and each would wake an idle VM. */
	{ "/proc/sys/vm/stat_interval", "3600" },
	{ "/proc/sys/vm/compaction_proactiveness", "0" },
	{ "/proc/sys/vm/dirty_writeback_centisecs", "0" }, /* the disk does not outlive memory */
};

static bool mount_all(const struct mount *mounts, size_t count, struct error *err)
{
	for (const struct mount *m = mounts; m < mounts + count; m++) {
		if (mkdir(m->target, 0755) < 0 && errno != EEXIST)
			return fail_errno(err, "cannot make %s", m->target);
		if (m->type && mount(m->source, m->target, m->type, m->flags, m->options) < 0)
			return fail_errno(err, "cannot mount %s on %s", m->source, m->target);
	}
	return true;
}

static bool keep_open(int *fd, const char *path, int flags, struct error *err)
{
	*fd = open(path, flags | O_CLOEXEC);
	return *fd >= 0 || fail_errno(err, "cannot open %s", path);
}

static bool mount_root(struct error *err)
{
	struct stat status;

	if (lstat(imported_mount.source, &status) == 0 && S_ISDIR(status.st_mode))
		return mount_all(&imported_mount, 1, err);
	return mount_all(overlay_mounts, ARRAY_LEN(overlay_mounts), err);
}

/* The initramfs cannot be unmounted, so the new root is moved on top of it. */
static bool enter_root(struct error *err)
{
	return (chdir("/root") == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 &&
		chroot(".") == 0 && chdir("/") == 0) ||
	       fail_errno(err, "cannot enter the root file system");
}

/* An imported image may have nothing but its program. */
static void make_usual_folders(void)
{
	mkdir("/etc", 0755);
	if (mkdir("/tmp", 0) == 0)
		chmod("/tmp", S_ISVTX | 0777);
}

static bool configure(struct error *err)
{
	make_usual_folders();
	for (size_t i = 0; i < ARRAY_LEN(links); i++)
		if (symlink(links[i].target, links[i].path) < 0)
			return fail_errno(err, "cannot make %s", links[i].path);
	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		if (!io_write_setting(AT_FDCWD, settings[i].path, settings[i].value, err))
			return false;
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 65536, 524288 }) < 0)
		return fail_errno(err, "cannot raise the limit on open files");
	return true;
}

/* It comes in the initramfs, which only a descriptor leads to by now. */
static bool show_interpreter(int folder_fd, struct error *err)
{
	scoped_heap char *source = xasprintf("/proc/self/fd/%d", folder_fd);
	const struct mount mounts[] = {
		{ .target = "/dev/mayfly" },
		{ INTERPRETER_FOLDER, "bind", source, MS_BIND, NULL },
	};

	return mount_all(mounts, ARRAY_LEN(mounts), err);
}

bool system_start(struct system *system, struct error *err)
{
	scoped_fd int interpreter_fd = -1;

	return mount_all(disk_mounts, ARRAY_LEN(disk_mounts), err) && mount_root(err) &&
	       keep_open(&interpreter_fd, "/interpreter", O_PATH, err) &&
	       keep_open(&system->scratch_fd, "/scratch", O_RDONLY, err) && enter_root(err) &&
	       mount_all(kernel_mounts, ARRAY_LEN(kernel_mounts), err) &&
	       show_interpreter(interpreter_fd, err) &&
	       keep_open(&system->random_fd, "/dev/urandom", O_WRONLY, err) &&
	       keep_open(&system->null_fd, "/dev/null", O_RDWR, err) && configure(err);
}

/* What is written goes into a pool; only the reseed brings that to getrandom() at once. */
static bool reseed(const struct system *system, const struct buf *seed, struct error *err)
{
	if (!io_write(system->random_fd, seed->data, seed->len, WAIT_FOREVER, err))
		return fail_context(err, "/dev/urandom");
	return ioctl(system->random_fd, RNDRESEEDCRNG) == 0 || fail_errno(err, "cannot reseed");
}

static bool set_time(int64_t ms, struct error *err)
{
	struct timespec now = { ms / 1000, ms % 1000 * 1000000 };

	return clock_settime(CLOCK_REALTIME, &now) == 0 || fail_errno(err, "cannot set the time");
}

static bool remount_scratch(const struct system *system, const char *options)
{
	scoped_heap char *path = xasprintf("/proc/self/fd/%d", system->scratch_fd);

	return mount(NULL, path, NULL, MS_REMOUNT | MS_NOATIME, options) == 0;
}

/*
 * ext4 clears new inode tables at once unless it may do so later. So it is promised that, and the
 * promise is taken back.
 */
static bool grow_disk(struct system *system, uint64_t mib, struct error *err)
{
	uint64_t blocks = MiB(mib) / EXT4_BLOCK;

	if (atomic_exchange(&system->disk_mib, mib) == mib)
		return true;
	system_thaw_disk(system); /* a request to thaw may be what brought us here */
	return (remount_scratch(system, "init_itable") &&
		ioctl(system->scratch_fd, EXT4_IOC_RESIZE_FS, &blocks) == 0 &&
		remount_scratch(system, "noinit_itable")) ||
	       fail_errno(err, "cannot grow the disk to %lu MiB", mib);
}

bool system_refresh(struct system *system, const json_t *request, struct error *err)
{
	json_int_t time_ms = json_integer_value(json_object_get(request, "time_ms"));
	json_int_t disk_mib = json_integer_value(json_object_get(request, "disk_mib"));
	scoped_buf seed = { 0 };

	return json_get_bytes(request, "seed", &seed, err) &&
	       (seed.len == 0 || reseed(system, &seed, err)) &&
	       (time_ms == 0 || set_time(time_ms, err)) &&
	       (disk_mib == 0 || grow_disk(system, (uint64_t)disk_mib, err));
}

bool system_trim_disk(const struct system *system, struct error *err)
{
	struct fstrim_range all = { .len = UINT64_MAX };

	return ioctl(system->scratch_fd, FITRIM, &all) == 0 ||
	       fail_errno(err, "cannot trim the disk");
}

/* The disk has no journal, so a sync alone would leave it whole only until the next write. */
bool system_freeze_disk(const struct system *system, struct error *err)
{
	return ioctl(system->scratch_fd, FIFREEZE, 0) == 0 || errno == EBUSY ||
	       fail_errno(err, "cannot write the disk out");
}

void system_thaw_disk(const struct system *system)
{
	ioctl(system->scratch_fd, FITHAW, 0);
}
