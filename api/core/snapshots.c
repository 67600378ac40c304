#include "api/core/snapshots.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "api/core/folder.h"
#include "common/log.h"

#define PARTIAL ".partial"
#define RETRY_MS 20

/* The right to build one snapshot. */
struct turn {
	LIST_ENTRY(turn) entry;
	char key[TEMPLATE_KEY_BYTES];
};

struct snapshots {
	char *dir;
	char usual_key[TEMPLATE_KEY_BYTES]; /* of the one that is never evicted */
	pthread_mutex_t lock;
	LIST_HEAD(, turn) turns;
};

struct snapshots *snapshots_open(const char *dir, const struct template *base, struct error *err)
{
	scoped_heap char *partial = xasprintf("%s/" PARTIAL, dir);

	if (!folder_make_empty(partial, err))
		return NULL;

	struct snapshots *snapshots = NEW(struct snapshots);

	snapshots->dir = xstrdup(dir);
	template_key(base, &TEMPLATE_USUAL_SIZE, STANDBY_NONE, snapshots->usual_key);
	pthread_mutex_init(&snapshots->lock, NULL);
	return snapshots;
}

void snapshots_free(struct snapshots *snapshots)
{
	free(snapshots->dir);
	free(snapshots);
}

static int open_folder(const char *path, struct error *err)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0) {
		fail_errno(err, "cannot open %s", path);
		err->kind = errno == ENOENT ? ERROR_NOT_FOUND : err->kind;
	}
	return fd;
}

/* A folder's time says when it was last used. Clones keep their files, so any may go. */
static bool evict_one(const struct snapshots *snapshots)
{
	DIR *dir = opendir(snapshots->dir);
	scoped_heap char *oldest = NULL;
	time_t oldest_time = 0;
	size_t count = 0;
	struct stat info;

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		if (entry->d_name[0] == '.' || streq(entry->d_name, snapshots->usual_key) ||
		    fstatat(dirfd(dir), entry->d_name, &info, 0) < 0)
			continue;
		if (count++ == 0 || info.st_mtime < oldest_time) {
			free(oldest);
			oldest = xasprintf("%s/%s", snapshots->dir, entry->d_name);
			oldest_time = info.st_mtime;
		}
	}
	if (dir)
		closedir(dir);
	if (count < SNAPSHOTS_KEPT)
		return false;
	folder_remove(oldest);
	return access(oldest, F_OK) < 0;
}

/* NOLINTBEGIN(misc-no-recursion): once, as a snapshot with a standby is made from one without */
static bool fill(struct snapshots *snapshots, const struct template *template,
		 const struct clone_order *order, int dir_fd, int64_t *cpu_ms, struct error *err)
{
	if (!order->standby)
		return template_build(template, &order->size, dir_fd, cpu_ms, err);

	struct clone_order plain = { template_snapshot_size(&order->size), .client_fd = -1 };
	scoped(machine) *clone = snapshots_clone(snapshots, template, &plain, err);

	*cpu_ms += plain.build_cpu_ms;
	return clone && template_build_standby(template, &order->size, order->standby, clone,
					       dir_fd, cpu_ms, err);
}

static bool build(struct snapshots *snapshots, const struct template *template,
		  struct clone_order *order, const char *path, struct error *err)
{
	scoped_heap char *partial = xasprintf("%s/" PARTIAL "/%s", snapshots->dir, basename(path));
	const struct vm_size *size = &order->size, own = template_snapshot_size(size);
	int64_t started_at = now_ms(), cpu_ms = 0;
	scoped_fd int dir_fd = folder_make_empty(partial, err) ? open_folder(partial, err) : -1;
	bool built = dir_fd >= 0 && fill(snapshots, template, order, dir_fd, &cpu_ms, err);

	if (built) {
		folder_remove(path);
		built = (rename(partial, path) == 0 && fsync(dir_fd) == 0) ||
			fail_errno(err, "cannot rename %s", partial);
	}
	if (!built) {
		folder_remove(partial);
		return fail_as(err, err->kind == ERROR_FULL ? ERROR_FULL : ERROR_INTERNAL,
			       "cannot build a snapshot: %s", err->message);
	}
	if (memcmp(&own, &TEMPLATE_USUAL_SIZE, sizeof(own)) != 0)
		order->build_cpu_ms = cpu_ms;
	while (evict_one(snapshots))
		continue;
	log_line("built the snapshot for %u vCPU and %u MiB%s%s in %ld ms", size->vcpus,
		 size->memory_mib, order->standby ? " with " : "",
		 standby_kinds[order->standby].name ?: "", now_ms() - started_at);
	return true;
}

static struct machine *clone_from(const struct template *template, const struct vm_size *size,
				  const char *path, struct error *err)
{
	scoped_fd int dir_fd = open_folder(path, err);

	if (dir_fd < 0)
		return NULL;
	futimens(dir_fd, NULL);
	return template_clone(template, size, dir_fd, err);
}

static bool try_take_turn(struct snapshots *snapshots, struct turn *turn)
{
	scoped_lock(&snapshots->lock);
	const struct turn *other;

	LIST_FOREACH(other, &snapshots->turns, entry)
		if (streq(other->key, turn->key))
			return false;
	LIST_INSERT_HEAD(&snapshots->turns, turn, entry);
	return true;
}

/* Other failures, such as a lack of descriptors, say nothing about the snapshot. */
static bool needs_building(const struct error *err)
{
	return err->kind == ERROR_NOT_FOUND || err->kind == ERROR_INVALID;
}

/* Somebody else may have built it while we waited for our turn. */
static struct machine *mend_and_clone(struct snapshots *snapshots, const struct template *template,
				      struct clone_order *order, const char *path,
				      struct error *err)
{
	const struct vm_size *size = &order->size;
	struct machine *machine = clone_from(template, size, path, err);

	if (machine || !needs_building(err))
		return machine;
	if (err->kind != ERROR_NOT_FOUND)
		log_line("a snapshot did not restore, and is built anew: %s", err->message);
	machine = build(snapshots, template, order, path, err)
			  ? clone_from(template, size, path, err)
			  : NULL;
	if (!machine && needs_building(err))
		err->kind = ERROR_INTERNAL;
	return machine;
}

struct machine *snapshots_clone(struct snapshots *snapshots, const struct template *template,
				struct clone_order *order, struct error *err)
{
	const struct vm_size *size = &order->size;
	struct turn turn;

	template_key(template, size, order->standby, turn.key);

	scoped_heap char *path = xasprintf("%s/%s", snapshots->dir, turn.key);
	struct machine *machine = clone_from(template, size, path, err);

	if (machine || !needs_building(err))
		return machine;
	while (!try_take_turn(snapshots, &turn))
		if (!io_pause((struct wait){ now_ms() + RETRY_MS, order->client_fd }, err))
			return NULL;
	machine = mend_and_clone(snapshots, template, order, path, err);

	scoped_lock(&snapshots->lock);

	LIST_REMOVE(&turn, entry);
	return machine;
}
/* NOLINTEND(misc-no-recursion) */
