#include "guest-agent/upload.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "common/inside_bounds.h"

/* A regular file that is being written. */
struct draft {
	int fd;
	char *path;
	char *hidden_path;     /* where it is until it is whole, or NULL */
	struct timespec mtime; /* zero to leave it */
};

#define scoped_draft __attribute__((cleanup(draft_release))) struct draft

static void draft_release(struct draft *draft)
{
	if (draft->fd >= 0 && draft->hidden_path)
		unlink(draft->hidden_path);
	close_fd(&draft->fd);
	free(take(draft->hidden_path));
	free(take(draft->path));
}

static bool make_folder(const char *path, mode_t mode, const struct account *owner)
{
	struct stat info;

	if (mkdir(path, mode) == 0)
		return chown(path, owner->uid, owner->groups[0]) == 0 && chmod(path, mode) == 0;
	return errno == EEXIST && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool upload_make_parents(const char *path, const struct account *owner)
{
	scoped_heap char *copy = xstrdup(path);
	bool made = true;

	for (char *slash = strchr(copy + 1, '/'); slash && made; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		made = make_folder(copy, 0755, owner);
		*slash = '/';
	}
	return made;
}

bool upload_make_folder(const char *path, mode_t mode, const struct account *owner)
{
	return make_folder(path, mode, owner) ||
	       (errno == ENOENT && upload_make_parents(path, owner) &&
		make_folder(path, mode, owner));
}

static char *hidden_beside(const char *path)
{
	uint64_t random;

	random_fill(&random, sizeof(random));
	return xasprintf("%.*s/" DRAFT_PREFIX "%016lx", (int)(strrchr(path, '/') - path), path,
			 random);
}

/* Sets errno. With O_EXCL in `flags`, the file is a new one. */
static bool draft_open(struct draft *draft, int flags, const struct account *owner)
{
	const char *path = draft->hidden_path ? draft->hidden_path : draft->path;

	flags |= O_WRONLY | O_CREAT | O_CLOEXEC;
	draft->fd = open(path, flags, 0600);
	if (draft->fd < 0 && errno == ENOENT && upload_make_parents(path, owner))
		draft->fd = open(path, flags, 0600);
	return draft->fd >= 0;
}

static bool draft_write(const struct draft *draft, const struct frame *frame, struct error *err)
{
	return io_write(draft->fd, frame->data, frame->len, WAIT_FOREVER, err) ||
	       fail_context(err, "cannot store %s", draft->path);
}

static bool draft_finish(struct draft *draft, struct error *err)
{
	if (draft->fd >= 0 && draft->mtime.tv_sec != 0)
		futimens(draft->fd, (struct timespec[]){ draft->mtime, draft->mtime });
	if (draft->hidden_path && rename(draft->hidden_path, draft->path) < 0)
		return fail_file(err, "cannot store %s", draft->path);
	close_fd(&draft->fd);
	draft_release(draft);
	return true;
}

static bool fail_out_of_turn(const struct frame *frame, struct error *err)
{
	return fail_as(err, ERROR_INVALID, "a frame of type %d came among the files", frame->type);
}

/* Trees. */

static bool make_link(const char *path, const char *target, const struct account *owner)
{
	return (symlink(target, path) == 0 ||
		(errno == ENOENT && upload_make_parents(path, owner) &&
		 symlink(target, path) == 0)) &&
	       lchown(path, owner->uid, owner->groups[0]) == 0;
}

/* Sets errno. A regular file is left open. */
static bool make(struct draft *draft, const struct file_entry *entry, const struct account *owner,
		 enum upload_manner manner)
{
	if (entry->type == FILE_DIRECTORY)
		return upload_make_folder(draft->path, entry->mode, owner);
	if (entry->type == FILE_REGULAR && manner == UPLOAD_WHOLE)
		draft->hidden_path = hidden_beside(draft->path);
	else if (unlink(draft->path) < 0 && errno != ENOENT)
		return false;
	if (entry->type == FILE_SYMLINK)
		return make_link(draft->path, entry->target, owner);
	return draft_open(draft, O_EXCL, owner) &&
	       fchown(draft->fd, owner->uid, owner->groups[0]) == 0 &&
	       fchmod(draft->fd, entry->mode) == 0;
}

/* A link could lead a later file anywhere. */
static bool may_be_setup(const struct file_entry *entry)
{
	return entry->type == FILE_SYMLINK || starts_with(entry->path, ".local") ||
	       (*entry->path == '/' && !starts_with(entry->path, "/tmp/"));
}

/*
 * A task's file with no time of its own is dated a second back. The kernel's file times tick
 * coarsely, and a quick change would otherwise leave no trace.
 */
static bool begin_entry(struct draft *draft, const struct frame *frame, struct upload *upload,
			struct error *err)
{
	scoped_json *object = frame_json(frame, err);
	struct file_entry entry;

	if (!object || !file_entry_from_json(&entry, object, err))
		return false;
	upload->has_setup_files |= may_be_setup(&entry);
	draft->path = *entry.path == '/' ? xstrdup(entry.path)
					 : xasprintf("%s/%s", upload->folder, entry.path);
	draft->mtime = (struct timespec){ entry.mtime_s, entry.mtime_ns };
	if (entry.mtime_s == 0 && upload->manner == UPLOAD_FOR_TASK)
		draft->mtime.tv_sec = wall_ms() / 1000 - 1;
	return make(draft, &entry, upload->owner, upload->manner) ||
	       fail_file(err, "cannot store %s", entry.path);
}

bool upload_tree(struct frame_reader *reader, struct upload *upload, struct error *err)
{
	scoped_draft draft = { .fd = -1 };
	struct frame frame;

	while (frame_read(reader, &frame, WAIT_FOREVER, err)) {
		if (frame.type == FRAME_FILE_DATA && draft.fd >= 0) {
			if (!draft_write(&draft, &frame, err))
				return false;
			continue;
		}
		if (frame.type != FRAME_FILE && frame.type != FRAME_START)
			return fail_out_of_turn(&frame, err);
		if (!draft_finish(&draft, err))
			return false;
		if (frame.type == FRAME_START)
			return true;
		if (!begin_entry(&draft, &frame, upload, err))
			return false;
	}
	return false;
}

/* One file. */

/* Sets errno. Those of the user's that it had before go. */
static bool set_xattrs(int fd, json_t *xattrs)
{
	char names[XATTR_BYTES_LISTED];
	ssize_t len = xattrs ? flistxattr(fd, names, sizeof(names)) : 0;
	const char *name;
	json_t *value;

	for (name = names; name < names + len; name += strlen(name) + 1)
		if (starts_with(name, "user."))
			fremovexattr(fd, name);
	json_object_foreach(xattrs, name, value)
		if (fsetxattr(fd, name, json_string_value(value), json_string_length(value), 0) < 0)
			return false;
	return true;
}

static bool begin_file(struct draft *draft, const char *path, const struct account *owner,
		       const json_t *request, struct error *err)
{
	const json_t *mode = json_object_get(request, "mode");
	struct stat old = { .st_mode = S_IFREG | 0644,
			    .st_uid = owner->uid,
			    .st_gid = owner->groups[0] };

	draft->path = realpath(path, NULL);
	if (!draft->path)
		draft->path = xstrdup(path);
	if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
		return fail_as(err, ERROR_CONFLICT, "%s is %s", path,
			       S_ISDIR(old.st_mode) ? "a folder" : "no regular file");
	if (!json_is_true(json_object_get(request, "in_place")))
		draft->hidden_path = hidden_beside(draft->path);
	if (mode)
		old.st_mode = (mode_t)json_integer_value(mode);
	draft->mtime.tv_sec = json_integer_value(json_object_get(request, "mtime"));

	struct stat now;

	/* Only what differs is set, since a watcher hears of each. */
	return (draft_open(draft, draft->hidden_path ? O_EXCL : O_TRUNC, owner) &&
		fstat(draft->fd, &now) == 0 &&
		((now.st_uid == old.st_uid && now.st_gid == old.st_gid) ||
		 fchown(draft->fd, old.st_uid, old.st_gid) == 0) &&
		(now.st_mode == old.st_mode || fchmod(draft->fd, old.st_mode & 0777) == 0) &&
		set_xattrs(draft->fd, json_object_get(request, "xattrs"))) ||
	       fail_file(err, "cannot store %s", path);
}

bool upload_file(struct frame_reader *reader, const char *path, const struct account *owner,
		 const json_t *request, struct error *err)
{
	scoped_draft draft = { .fd = -1 };
	struct frame frame;

	if (!begin_file(&draft, path, owner, request, err))
		return false;
	while (frame_read(reader, &frame, WAIT_FOREVER, err)) {
		if (frame.type == FRAME_START)
			return draft_finish(&draft, err);
		if (frame.type != FRAME_FILE_DATA)
			return fail_out_of_turn(&frame, err);
		if (!draft_write(&draft, &frame, err))
			return false;
	}
	return false;
}
