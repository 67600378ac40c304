#include "guest-agent/cgroup.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "common/scope.h"

#define ROOT "/sys/fs/cgroup"
#define PARENT ROOT "/tasks"
#define FREEZE_PATIENCE SECONDS(2)
#define AGENT_RESERVE MiB(8)
#define MEMORY_PER_PROCESS KiB(512) /* about what a small one needs; sets how many may be */

enum statistic { CPU_MICROSECONDS, PEAK_MEMORY, OOM_KILLS, STATISTIC_COUNT };

static const struct {
	const char *file, *key;
} statistics[STATISTIC_COUNT] = {
	[CPU_MICROSECONDS] = { "cpu.stat", "usage_usec " },
	[PEAK_MEMORY] = { "memory.peak", "" },
	[OOM_KILLS] = { "memory.events", "\noom_kill " },
};

struct cgroup {
	int parent_fd;
	int fd;
	int statistic_fd[STATISTIC_COUNT]; /* kept from the first reading, or -1 */
	char name[24];
};

static bool write_number(int dir_fd, const char *name, uint64_t number, struct error *err)
{
	char text[24];

	snprintf(text, sizeof(text), "%lu", number);
	return io_write_setting(dir_fd, name, text, err);
}

static int make_folder(int parent_fd, const char *name, struct error *err)
{
	int fd = mkdirat(parent_fd, name, 0755) < 0 ? -1
						    : openat(parent_fd, name, O_PATH | O_CLOEXEC);

	if (fd < 0)
		fail_errno(err, "cannot make the cgroup %s", name);
	return fd;
}

int cgroup_make_parent(struct error *err)
{
	scoped_fd int fd = make_folder(AT_FDCWD, PARENT, err);
	struct sysinfo machine;

	sysinfo(&machine);

	/* The kernel itself keeps about a sixty-fourth free. */
	uint64_t memory = machine.freeram * machine.mem_unit / 64 * 63 - AGENT_RESERVE;

	if (fd < 0 ||
	    !io_write_setting(AT_FDCWD, ROOT "/cgroup.subtree_control", "+cpu +memory +pids",
			      err) ||
	    !io_write_setting(fd, "cgroup.subtree_control", "+memory", err) ||
	    !write_number(fd, "memory.max", memory, err) ||
	    !write_number(fd, "pids.max", memory / MEMORY_PER_PROCESS, err))
		return -1;
	return take_fd(&fd);
}

struct cgroup *cgroup_new(int parent_fd, int64_t id, struct error *err)
{
	struct cgroup *cgroup = NEW(struct cgroup);

	snprintf(cgroup->name, sizeof(cgroup->name), "%ld", id);
	memset(cgroup->statistic_fd, -1, sizeof(cgroup->statistic_fd));
	cgroup->parent_fd = parent_fd;
	cgroup->fd = make_folder(parent_fd, cgroup->name, err);

	/* A command that loses one process to the OOM killer would go on with wrong results. */
	if (cgroup->fd >= 0 && io_write_setting(cgroup->fd, "memory.oom.group", "1", err))
		return cgroup;
	cgroup_free(cgroup);
	return NULL;
}

void cgroup_free(struct cgroup *cgroup)
{
	struct error ignored;

	for (enum statistic i = 0; i < STATISTIC_COUNT; i++)
		close_fd(&cgroup->statistic_fd[i]);
	if (cgroup->fd >= 0) {
		cgroup_kill(cgroup);
		cgroup_await_empty(cgroup, WAIT_FOR(SECONDS(5)), &ignored);
		close(cgroup->fd);
		unlinkat(cgroup->parent_fd, cgroup->name, AT_REMOVEDIR);
	}
	free(cgroup);
}

bool cgroup_join(const struct cgroup *cgroup)
{
	scoped_fd int fd = openat(cgroup->fd, "cgroup.procs", O_WRONLY | O_CLOEXEC);

	return fd >= 0 && write(fd, "0", 1) == 1;
}

void cgroup_kill(const struct cgroup *cgroup)
{
	struct error ignored;

	io_write_setting(cgroup->fd, "cgroup.kill", "1", &ignored);
}

/* The number after `key` in a file of "key value" lines; with "", the first. 0 if there is none. */
static int64_t read_number(int fd, const char *key)
{
	char text[1024];
	ssize_t len = pread(fd, text, sizeof(text) - 1, 0);

	text[MAX(len, 0)] = '\0';

	const char *found = strstr(text, key);

	return found ? strtoll(found + strlen(key), NULL, 10) : 0;
}

static bool await_event(int dir_fd, const char *key, int64_t value, struct wait wait,
			struct error *err)
{
	scoped_fd int fd = openat(dir_fd, "cgroup.events", O_RDONLY | O_CLOEXEC);

	while (read_number(fd, key) != value)
		if (!io_wait(fd, POLLPRI, wait, err))
			return false;
	return true;
}

bool cgroup_await_empty(const struct cgroup *cgroup, struct wait wait, struct error *err)
{
	return await_event(cgroup->fd, "populated ", 0, wait, err);
}

bool cgroup_freeze_all(int parent_fd, bool frozen, struct error *err)
{
	struct error ignored;

	if (!write_number(parent_fd, "cgroup.freeze", frozen, err))
		return false;
	if (frozen)
		await_event(parent_fd, "frozen ", 1, WAIT_FOR(FREEZE_PATIENCE), &ignored);
	return true;
}

static int64_t read_statistic(struct cgroup *cgroup, enum statistic which)
{
	int *fd = &cgroup->statistic_fd[which];

	if (*fd < 0)
		*fd = openat(cgroup->fd, statistics[which].file, O_RDONLY | O_CLOEXEC);
	return read_number(*fd, statistics[which].key);
}

struct cgroup_usage cgroup_usage(struct cgroup *cgroup)
{
	return (struct cgroup_usage){
		.cpu_ms = read_statistic(cgroup, CPU_MICROSECONDS) / 1000,
		.peak_memory_bytes = read_statistic(cgroup, PEAK_MEMORY),
		.out_of_memory = read_statistic(cgroup, OOM_KILLS) > 0,
	};
}
