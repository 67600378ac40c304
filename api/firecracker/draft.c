#include "api/firecracker/draft.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

static char *folder_of(const char *path)
{
	scoped_heap char *copy = xstrdup(path);

	return xstrdup(dirname(copy));
}

/* By open(), so that the kernel's rules on whose links may be followed hold. */
static char *follow_link(const char *path, struct error *err)
{
	struct stat info;

	if (lstat(path, &info) < 0 || !S_ISLNK(info.st_mode))
		return xstrdup(path);

	scoped_fd int fd = open(path, O_PATH | O_CLOEXEC);
	scoped_heap char *opened = xasprintf("/proc/self/fd/%d", fd);
	char *target = fd >= 0 ? realpath(opened, NULL) : NULL;

	if (!target)
		fail_errno(err, "cannot follow the link %.600s", path);
	return target;
}

struct draft *draft_new(const char *name, struct error *err)
{
	scoped_heap char *path = follow_link(name, err);

	if (!path)
		return NULL;

	scoped_heap char *folder = folder_of(path);
	scoped_heap char *spare_path = xasprintf("%s/.mayfly-XXXXXX", folder);
	struct stat info;

	if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
		fail_as(err, ERROR_INVALID, "%.600s is not a regular file", path);
		return NULL;
	}

	int fd = mkostemp(spare_path, O_CLOEXEC);

	if (fd < 0) {
		fail_errno(err, "cannot make a file in %.600s", folder);
		return NULL;
	}

	struct draft *draft = NEW(struct draft);

	*draft = (struct draft){ fd, take(path), take(spare_path), DRAFT_ASIDE };
	return draft;
}

void draft_free(struct draft *draft)
{
	if (draft->place != DRAFT_RENAMED)
		unlink(draft->spare_path);
	close_fd(&draft->fd);
	free(draft->path);
	free(draft->spare_path);
	free(draft);
}

static bool exchange(const struct draft *draft)
{
	return renameat2(AT_FDCWD, draft->spare_path, AT_FDCWD, draft->path, RENAME_EXCHANGE) == 0;
}

static bool take_name(struct draft *draft, struct error *err)
{
	if (exchange(draft))
		draft->place = DRAFT_EXCHANGED;
	else if (rename(draft->spare_path, draft->path) == 0)
		draft->place = DRAFT_RENAMED;
	return draft->place != DRAFT_ASIDE || fail_errno(err, "cannot make %.600s", draft->path);
}

static void give_name_back(const struct draft *draft)
{
	if (draft->place == DRAFT_EXCHANGED)
		exchange(draft);
	else if (draft->place == DRAFT_RENAMED)
		unlink(draft->path);
}

static bool sync_file(const struct draft *draft, struct error *err)
{
	return fsync(draft->fd) == 0 || fail_errno(err, "cannot write %.600s", draft->path);
}

/* A folder that we may write but not read cannot be synced, and that is no reason to fail. */
static void sync_name(const struct draft *draft)
{
	scoped_heap char *folder = folder_of(draft->path);
	scoped_fd int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		fsync(fd);
}

static bool holds_name(const struct draft *draft, const char *path)
{
	struct stat ours, named;

	return fstat(draft->fd, &ours) == 0 && lstat(path, &named) == 0 &&
	       ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

bool draft_publish_pair(struct draft *first, struct draft *second, struct error *err)
{
	if (!sync_file(first, err) || !sync_file(second, err) || !take_name(first, err))
		return false;
	if (holds_name(first, second->path)) {
		fail_as(err, ERROR_INVALID, "both files cannot be %.600s", second->path);
	} else if (take_name(second, err)) {
		sync_name(first);
		sync_name(second);
		return true;
	}
	give_name_back(first);
	return false;
}
