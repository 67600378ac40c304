#include "guest-agent/file_ops.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "guest-agent/upload.h"

#define REMOVE_FDS 16

/* What every request here is about. */
struct subject {
	struct account user;
	char path[PATH_MAX];
};

static bool subject_of(struct subject *subject, const struct operation *op, struct error *err)
{
	return account_of(&subject->user, op->request, err) &&
	       account_path(&subject->user, op->request, "path", subject->path, err);
}

static struct describer describer_for(const struct operation *op)
{
	return (struct describer){ .with_destinations = operation_flag(op, "destinations") };
}

static bool send_entry(struct operation *op, const char *path, const struct stat *info,
		       struct error *err)
{
	struct describer describer = describer_for(op);
	json_t *item = tree_describe(path, info, &describer, err);

	return item && operation_send_item(op, item, err);
}

static bool look_and_send(struct operation *op, const char *path, bool follow, struct error *err)
{
	struct stat info;

	if ((follow ? stat : lstat)(path, &info) < 0)
		return fail_file(err, "cannot look at %s", path);
	return send_entry(op, path, &info, err);
}

static bool do_stat(struct operation *op, struct error *err)
{
	struct subject it;

	return subject_of(&it, op, err) &&
	       look_and_send(op, it.path, operation_flag(op, "follow"), err);
}

struct listing {
	struct walk walk;
	struct operation *op;
	struct buf after; /* a whole path */
	int64_t depth, room;
	struct describer describer;
};

/*
 * Whether a sorted walk comes to `a` after `b`. A folder's contents come before its next sibling.
 */
static bool comes_after(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a && (!*b || *b == '/' || (*a != '/' && (uint8_t)*a > (uint8_t)*b));
}

static bool list_file(struct walk *walk, FTSENT *file, struct error *err)
{
	struct listing *listing = container_of(walk, struct listing, walk);
	const char *path = file->fts_path, *after = buf_text(&listing->after);
	bool is_due = comes_after(path, after);

	if (file->fts_level == FTS_ROOTLEVEL)
		return file->fts_info == FTS_D ||
		       fail_as(err, ERROR_CONFLICT, "%s is not a folder", path);
	if (file->fts_level >= listing->depth || (!is_due && !starts_with(after, path)))
		fts_set(walk->fts, file, FTS_SKIP);
	if (!is_due)
		return true;

	json_t *item = tree_describe(path, file->fts_statp, &listing->describer, err);

	if (!item)
		return err->kind == ERROR_NOT_FOUND;
	walk->is_over = --listing->room <= 0;
	return operation_send_item(listing->op, item, err);
}

static bool do_list(struct operation *op, struct error *err)
{
	struct subject it;
	scoped_buf after = { 0 };

	if (!subject_of(&it, op, err) || !json_get_bytes(op->request, "after", &after, err))
		return false;

	struct listing listing = {
		.walk = { it.path, FTS_COMFOLLOW, true, .visit = list_file },
		.op = op,
		.after = after,
		.depth = operation_number(op, "depth"),
		.room = operation_number(op, "limit"),
		.describer = describer_for(op),
	};

	return tree_walk(&listing.walk, err);
}

static bool do_mkdir(struct operation *op, struct error *err)
{
	struct subject it;
	struct stat info;

	if (!subject_of(&it, op, err))
		return false;
	if (lstat(it.path, &info) == 0)
		return fail_as(err, ERROR_CONFLICT, "%s exists already", it.path);
	if (!upload_make_folder(it.path, 0755, &it.user))
		return fail_file(err, "cannot make %s", it.path);
	return look_and_send(op, it.path, false, err);
}

static bool do_move(struct operation *op, struct error *err)
{
	struct subject it;
	char to[PATH_MAX];
	struct stat info;

	if (!subject_of(&it, op, err) || !account_path(&it.user, op->request, "to", to, err))
		return false;
	if (lstat(it.path, &info) < 0 || !upload_make_parents(to, &it.user) ||
	    rename(it.path, to) < 0)
		return fail_file(err, "cannot move %.400s to %.400s", it.path, to);
	return look_and_send(op, to, false, err);
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *place)
{
	(void)info, (void)type, (void)place;
	return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

static bool do_remove(struct operation *op, struct error *err)
{
	struct subject it;

	if (!subject_of(&it, op, err))
		return false;
	if (remove(it.path) == 0 ||
	    (errno == ENOTEMPTY && operation_flag(op, "recursive") &&
	     nftw(it.path, remove_one, REMOVE_FDS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0))
		return true;
	return fail_file(err, "cannot remove %s", it.path);
}

static bool do_read(struct operation *op, struct error *err)
{
	struct subject it;
	struct stat info;
	scoped_fd int fd = subject_of(&it, op, err) ? tree_open(it.path, &info, err) : -1;

	return fd >= 0 && send_entry(op, it.path, &info, err) &&
	       tree_send_content(op->sock, fd, it.path, err);
}

static bool do_write(struct operation *op, struct error *err)
{
	struct subject it;

	return subject_of(&it, op, err) &&
	       upload_file(op->reader, it.path, &it.user, op->request, err) &&
	       look_and_send(op, it.path, true, err);
}

struct download {
	struct walk walk;
	int sock;
	const char *name; /* of the root */
};

static bool send_file(struct walk *walk, FTSENT *file, struct error *err)
{
	const struct download *download = container_of(walk, struct download, walk);
	const char *below = tree_path_below(walk, file);
	scoped_heap char *name = xasprintf("%s%s%s", download->name, *below ? "/" : "", below);
	struct file_entry entry;

	if (!tree_can_send(file->fts_statp))
		return *below || fail_as(err, ERROR_CONFLICT, "%s is no file, folder or link",
					 file->fts_path);
	if (!tree_entry(&entry, file->fts_path, name, file->fts_statp, err))
		return false;

	scoped_json *object = file_entry_to_json(&entry);

	if (entry.type == FILE_REGULAR)
		json_object_set_new(object, "size", json_integer(file->fts_statp->st_size));
	return frame_write_json(download->sock, FRAME_FILE, object, WAIT_FOREVER, err) &&
	       (entry.type != FILE_REGULAR || tree_send_file(download->sock, file->fts_path, err));
}

static bool do_read_tree(struct operation *op, struct error *err)
{
	struct subject it;

	if (!subject_of(&it, op, err))
		return false;

	scoped_heap char *real = ends_with(it.path, "/..") ? realpath(it.path, NULL) : NULL;
	struct download download = {
		{ it.path, FTS_XDEV | (operation_flag(op, "follow") ? FTS_COMFOLLOW : 0), true,
		  .visit = send_file },
		op->sock,
		basename(real ? real : it.path),
	};

	if (!*download.name)
		return fail_as(err, ERROR_INVALID,
			       "/ has no name to go by; copy the folders in it");
	return tree_walk(&download.walk, err);
}

static bool do_write_tree(struct operation *op, struct error *err)
{
	struct subject it;

	return subject_of(&it, op, err) &&
	       (upload_make_folder(it.path, 0755, &it.user) ||
		fail_file(err, "cannot make the folder %s", it.path)) &&
	       upload_tree(op->reader,
			   &(struct upload){ it.path, &it.user, .manner = UPLOAD_WHOLE }, err);
}

const struct operation_kind file_operations[] = {
	{ "file.stat", do_stat },	 { "file.list", do_list },
	{ "file.mkdir", do_mkdir },	 { "file.move", do_move },
	{ "file.remove", do_remove },	 { "file.read", do_read },
	{ "file.write", do_write },	 { "tree.read", do_read_tree },
	{ "tree.write", do_write_tree }, { 0 },
};
