/*
 * Linux's Documentation/filesystems/overlayfs.rst has the marks that are read here: a whiteout is a
 * removed file, an opaque folder hides the lower one, a redirect says where a renamed thing came
 * from, and a metacopy file has its contents below.
 */
#include "guest-agent/workspace/upper.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <sched.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "common/agent_protocol.h"
#include "common/file_entry.h"
#include "guest-agent/tree.h"

#define MARK(name) "trusted.overlay." name
#define TIME_TICK_MS 20 /* a file that changed this lately could change again at the same time */

struct sent_file {
	const char *path;
	ino_t inode;
	struct timespec changed;
};

struct sender {
	const struct upper *upper;
	int sock;
	bool host_has_last;
	int64_t settled_before_ms;
	void *sent;
	struct file_entry entry;
	char data[FRAME_DATA_MAX];
};

static bool has_mark(const char *path, const char *mark)
{
	return lgetxattr(path, mark, NULL, 0) >= 0;
}

/* Its path in the lower layer, or NULL. A folder's is its fts_pointer. */
static char *lower_path(const FTSENT *file, const char *path)
{
	const char *parent = file->fts_level > 1 ? file->fts_parent->fts_pointer : "";
	char redirect[PATH_MAX] = "";

	lgetxattr(path, MARK("redirect"), redirect, sizeof(redirect) - 1);
	if (redirect[0] == '/')
		return xstrdup(redirect + 1);
	if (!parent)
		return NULL;
	return xasprintf("%s%s%s", parent, *parent ? "/" : "",
			 *redirect ? redirect : file->fts_name);
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct sent_file *)a)->path, ((const struct sent_file *)b)->path);
}

/* Notes it for the next time, and says whether the host has it from the last. */
static bool was_sent(struct sender *sender, const char *path, const struct stat *info)
{
	struct sent_file now = { path, info->st_ino, info->st_ctim };
	struct sent_file **before = tfind(&now, &sender->upper->sent, compare_paths);

	if (SECONDS(now.changed.tv_sec) + now.changed.tv_nsec / 1000000 <
	    sender->settled_before_ms) {
		struct sent_file *note = xcalloc(1, sizeof(*note) + strlen(path) + 1);

		*note = now;
		note->path = memcpy(note + 1, path, strlen(path));
		tsearch(note, &sender->sent, compare_paths);
	}
	return sender->host_has_last && before && (*before)->inode == now.inode &&
	       memcmp(&(*before)->changed, &now.changed, sizeof(now.changed)) == 0;
}

/* `flag` and `source` may be NULL. */
static bool send_entry(const struct sender *sender, const char *flag, const char *source,
		       struct error *err)
{
	scoped_json *object = file_entry_to_json(&sender->entry);

	if (flag)
		json_object_set_new(object, flag, json_true());
	if (source)
		json_set_bytes(object, "source", source, strlen(source));
	return frame_write_json(sender->sock, FRAME_FILE, object, WAIT_FOREVER, err);
}

static bool send_file(struct sender *sender, const FTSENT *file, struct error *err)
{
	const char *path = sender->entry.path;
	scoped_heap char *lower = lower_path(file, path);

	if (lower && has_mark(path, MARK("metacopy")))
		return send_entry(sender, NULL, lower, err);
	if (was_sent(sender, path, file->fts_statp))
		return send_entry(sender, "kept", NULL, err);

	scoped_fd int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	ssize_t got = -1;

	if (!send_entry(sender, NULL, NULL, err))
		return false;
	while (fd >= 0 && (got = read(fd, sender->data, FRAME_DATA_MAX)) > 0)
		if (!frame_write(sender->sock, FRAME_FILE_DATA, sender->data, (size_t)got,
				 WAIT_FOREVER, err))
			return false;
	return got == 0 || fail_errno(err, "cannot read %s", path);
}

static bool send_folder(struct sender *sender, FTSENT *folder, struct error *err)
{
	const char *path = sender->entry.path;

	sender->entry.type = FILE_DIRECTORY;
	if (has_mark(path, MARK("opaque")))
		return send_entry(sender, "fresh", NULL, err);
	folder->fts_pointer = lower_path(folder, path);
	return send_entry(sender, NULL,
			  has_mark(path, MARK("redirect")) ? folder->fts_pointer : NULL, err);
}

static bool is_ours(const char *name)
{
	return starts_with(name, DRAFT_PREFIX) || starts_with(name, HIDDEN_CODE);
}

static bool send_one(struct sender *sender, FTSENT *file, struct error *err)
{
	const char *path = file->fts_path + strlen("./");
	const struct stat *info = file->fts_statp;
	struct file_entry *entry = &sender->entry;

	errno = file->fts_errno;
	if (errno != 0)
		return fail_errno(err, "cannot read %s", path);
	if (strlen(path) > PATH_BYTES_MAX ||
	    (S_ISLNK(info->st_mode) && info->st_size > PATH_BYTES_MAX))
		return fail(err, "a path or link is longer than %d bytes: %.100s...",
			    PATH_BYTES_MAX, path);
	*entry = (struct file_entry){ .mode = info->st_mode & 0777,
				      .mtime_s = info->st_mtim.tv_sec,
				      .mtime_ns = (uint32_t)info->st_mtim.tv_nsec };
	memcpy(entry->path, path, strlen(path));
	if (S_ISDIR(info->st_mode))
		return send_folder(sender, file, err);
	if (S_ISREG(info->st_mode))
		return is_ours(file->fts_name) || send_file(sender, file, err);
	if (!S_ISLNK(
		    info->st_mode)) /* a whiteout, or something that hides a file and is not kept */
		return send_entry(sender, "removed", NULL, err);
	entry->type = FILE_SYMLINK;
	return (readlink(path, entry->target, PATH_BYTES_MAX) > 0 ||
		fail_errno(err, "cannot read the link %s", path)) &&
	       send_entry(sender, NULL, NULL, err);
}

/* In any other order, the host would write each node of its tree many times over. */
static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* After a failure it only climbs out, and frees the folders' lower paths on the way. */
static bool send_all(struct sender *sender, struct error *err)
{
	FTS *tree = fts_open((char *[]){ ".", NULL }, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
	bool ok = true;

	if (!tree)
		return fail_errno(err, "cannot list the changes");
	for (FTSENT *file; (file = fts_read(tree));)
		if (file->fts_info == FTS_DP)
			free(file->fts_pointer);
		else if (!ok)
			fts_set(tree, file, FTS_SKIP);
		else if (file->fts_level > FTS_ROOTLEVEL)
			ok = send_one(sender, file, err);
	/* At the true end, fts_read() clears errno. */
	ok = ok && (errno == 0 || fail_errno(err, "cannot list the changes"));
	fts_close(tree);
	return ok;
}

bool upper_send(struct upper *upper, const json_t *request, int sock, struct error *err)
{
	const char *token = json_get_text(request, "token"),
		   *since = json_get_text(request, "since");
	scoped_heap struct sender *sender = NEW(struct sender);

	if (unshare(CLONE_FS) < 0 || fchdir(upper->upper_fd) < 0)
		return fail_errno(err, "cannot enter the workspace's changes");
	sender->upper = upper;
	sender->sock = sock;
	sender->host_has_last = since && upper->token && streq(since, upper->token);
	sender->settled_before_ms = token ? wall_ms() - TIME_TICK_MS : INT64_MIN;

	bool sent = send_all(sender, err);

	/* This thread may serve other operations next. */
	if (chdir("/") < 0)
		sent = fail_errno(err, "cannot leave the workspace's changes");
	tdestroy(upper->sent, free);
	free(upper->token);
	upper->sent = sender->sent;
	upper->token = sent && token ? xstrdup(token) : NULL;
	return sent;
}
