#include "guest-agent/changes.h"

#include <fcntl.h>
#include <fts.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file_entry.h"

/* All that tells one version of a file from another. The ctime cannot be set back. */
struct stamp {
	uint64_t mode, inode, size;
	struct timespec mtime, ctime;
};

struct known_file {
	const char *path;
	struct stamp stamp;
};

struct changes {
	void *known; /* a tsearch() tree */
};

typedef bool visit_fn(void *context, FTSENT *file, struct error *err);

static const char *path_of(const FTSENT *file)
{
	return file->fts_path + strlen("./");
}

/* A folder changes with what it holds, which is looked at for itself. */
static struct stamp stamp_of(const struct stat *info)
{
	if (S_ISDIR(info->st_mode))
		return (struct stamp){ .mode = info->st_mode };
	return (struct stamp){ info->st_mode, info->st_ino, (uint64_t)info->st_size, info->st_mtim,
			       info->st_ctim };
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct known_file *)a)->path, ((const struct known_file *)b)->path);
}

static bool walk(visit_fn *visit, void *context, struct error *err)
{
	FTS *tree = fts_open((char *[]){ ".", NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	bool ok = tree || fail_errno(err, "cannot list the working directory");

	for (FTSENT *file; ok && (file = fts_read(tree));) {
		errno = file->fts_errno;
		if (file->fts_level == FTS_ROOTLEVEL)
			continue;
		if (strlen(path_of(file)) > PATH_BYTES_MAX)
			ok = fail(err, "a path is longer than %d bytes: %.100s...", PATH_BYTES_MAX,
				  path_of(file));
		else if (file->fts_info == FTS_D || file->fts_info == FTS_F ||
			 file->fts_info == FTS_SL)
			ok = visit(context, file, err);
		else if (errno != 0)
			ok = fail_errno(err, "cannot read %s", path_of(file));
	}
	if (tree)
		fts_close(tree);
	return ok;
}

static bool note_file(void *context, FTSENT *file, struct error *err)
{
	struct changes *changes = context;
	size_t size = strlen(path_of(file)) + 1;
	struct known_file *known = xcalloc(1, sizeof(*known) + size);

	*known = (struct known_file){ memcpy(known + 1, path_of(file), size),
				      stamp_of(file->fts_statp) };
	return tsearch(known, &changes->known, compare_paths) || fail(err, "out of memory");
}

struct changes *changes_begin(struct error *err)
{
	scoped(changes) *changes = NEW(struct changes);

	return walk(note_file, changes, err) ? take(changes) : NULL;
}

void changes_free(struct changes *changes)
{
	tdestroy(changes->known, free);
	free(changes);
}

struct sender {
	const struct changes *changes;
	int sock;
	int levels_sent; /* of the folders around the file at hand, from the outermost */
	char data[FRAME_DATA_MAX];
};

static bool send_entry(const struct sender *sender, const FTSENT *file, const char *whole_path,
		       struct error *err)
{
	const struct stat *info = file->fts_statp;
	struct file_entry entry = {
		.type = S_ISDIR(info->st_mode) ? FILE_DIRECTORY : FILE_REGULAR,
		.mode = info->st_mode & 0777,
		.mtime_s = info->st_mtime,
	};

	/* fts keeps one buffer, so a folder's path is the start of its descendant's. */
	memcpy(entry.path, whole_path, file->fts_pathlen - strlen("./"));
	if (S_ISLNK(info->st_mode)) {
		entry.type = FILE_SYMLINK;
		if (info->st_size > PATH_BYTES_MAX)
			return fail(err, "the link %s is longer than %d bytes", entry.path,
				    PATH_BYTES_MAX);
		if (readlink(entry.path, entry.target, PATH_BYTES_MAX) < 0)
			return fail_errno(err, "cannot read the link %s", entry.path);
	}

	scoped_json *object = file_entry_to_json(&entry);

	return frame_write_json(sender->sock, FRAME_FILE, object, WAIT_FOREVER, err);
}

static bool send_content(struct sender *sender, const char *path, struct error *err)
{
	scoped_fd int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	ssize_t got = -1;

	while (fd >= 0 && (got = read(fd, sender->data, sizeof(sender->data))) > 0)
		if (!frame_write(sender->sock, FRAME_FILE_DATA, sender->data, (size_t)got,
				 WAIT_FOREVER, err))
			return false;
	return got == 0 || fail_errno(err, "cannot read %s", path);
}

static bool send_if_changed(void *context, FTSENT *file, struct error *err)
{
	struct sender *sender = context;
	struct known_file now = { path_of(file), stamp_of(file->fts_statp) };
	struct known_file *const *before = tfind(&now, &sender->changes->known, compare_paths);

	sender->levels_sent = MIN(sender->levels_sent, file->fts_level - 1);
	if (before && memcmp(&(*before)->stamp, &now.stamp, sizeof(now.stamp)) == 0)
		return true;

	while (sender->levels_sent < file->fts_level) {
		const FTSENT *next = file;

		while (next->fts_level > sender->levels_sent + 1)
			next = next->fts_parent;
		if (!send_entry(sender, next, now.path, err))
			return false;
		sender->levels_sent++;
	}
	return file->fts_info != FTS_F || send_content(sender, now.path, err);
}

bool changes_send(const struct changes *changes, int sock, struct error *err)
{
	scoped_heap struct sender *sender = NEW(struct sender);

	sender->changes = changes;
	sender->sock = sock;
	return walk(send_if_changed, sender, err);
}
