#include "api/core/snapshots.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/core/folder.h"
#include "common/log.h"
#include "common/paths.h"

struct snapshots {
	char *dir;
	const struct template *template;
	pthread_mutex_t build_lock; /* clones of what is built already never wait for it */
};

struct snapshots *snapshots_open(const char *dir, const struct template *template,
				 struct error *err)
{
	if (!path_make_dirs(dir, 0700, err))
		return NULL;

	struct snapshots *snapshots = NEW(struct snapshots);

	*snapshots = (struct snapshots){ xstrdup(dir), template, PTHREAD_MUTEX_INITIALIZER };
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
		if (entry->d_name[0] == '.' || fstatat(dirfd(dir), entry->d_name, &info, 0) < 0)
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

static bool build(const struct snapshots *snapshots, const struct vm_size *size, const char *path,
		  struct error *err)
{
	scoped_heap char *partial = xasprintf("%s/.partial", snapshots->dir);
	int64_t started_at = now_ms();

	while (evict_one(snapshots))
		continue;

	scoped_fd int dir_fd = folder_make_empty(partial, err) ? open_folder(partial, err) : -1;
	bool built = dir_fd >= 0 && template_build(snapshots->template, size, dir_fd, err);

	if (built) {
		folder_remove(path);
		built = (rename(partial, path) == 0 && fsync(dir_fd) == 0) ||
			fail_errno(err, "cannot rename %s", partial);
	}
	if (!built) {
		folder_remove(partial);
		return fail(err, "cannot build a snapshot: %s", err->message);
	}
	log_line("built the snapshot for %u vCPU and %u MiB in %ld ms", size->vcpus,
		 size->memory_mib, now_ms() - started_at);
	return true;
}

static struct machine *clone_from(const struct snapshots *snapshots, const struct vm_size *size,
				  const char *path, struct error *err)
{
	scoped_fd int dir_fd = open_folder(path, err);

	if (dir_fd < 0)
		return NULL;
	futimens(dir_fd, NULL);
	return template_clone(snapshots->template, size, dir_fd, err);
}

struct machine *snapshots_clone(struct snapshots *snapshots, const struct vm_size *size,
				struct error *err)
{
	char key[TEMPLATE_KEY_BYTES];

	template_key(snapshots->template, size, key);

	scoped_heap char *path = xasprintf("%s/%s", snapshots->dir, key);
	struct machine *machine = clone_from(snapshots, size, path, err);

	if (machine)
		return machine;

	/* Another thread may have built it while we waited. */
	scoped_lock(&snapshots->build_lock);

	machine = clone_from(snapshots, size, path, err);
	if (machine)
		return machine;
	if (err->kind != ERROR_NOT_FOUND)
		log_line("a snapshot did not restore, and is built anew: %s", err->message);
	return build(snapshots, size, path, err) ? clone_from(snapshots, size, path, err) : NULL;
}
