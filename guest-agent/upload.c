#include "guest-agent/upload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/agent_protocol.h"
#include "common/file_entry.h"

/* A folder that was there already keeps its owner and mode. */
static bool make_folder(const char *path, mode_t mode)
{
	struct stat info;

	if (mkdir(path, mode) == 0)
		return chown(path, GUEST_UID, GUEST_UID) == 0 && chmod(path, mode) == 0;
	return errno == EEXIST && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool make_parents(char *path)
{
	bool made = true;

	for (char *slash = strchr(path + 1, '/'); slash && made; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		made = make_folder(path, 0755);
		*slash = '/';
	}
	return made;
}

/* Sets errno. A regular file is left open in `fd`. */
static bool make(const struct file_entry *entry, int *fd)
{
	if (entry->type == FILE_DIRECTORY)
		return make_folder(entry->path, entry->mode);
	if (unlink(entry->path) < 0 && errno != ENOENT)
		return false;
	if (entry->type == FILE_SYMLINK)
		return symlink(entry->target, entry->path) == 0 &&
		       lchown(entry->path, GUEST_UID, GUEST_UID) == 0;
	*fd = open(entry->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return *fd >= 0 && fchown(*fd, GUEST_UID, GUEST_UID) == 0 && fchmod(*fd, entry->mode) == 0;
}

static bool begin_file(const struct frame *frame, struct file_entry *entry, int *fd,
		       struct error *err)
{
	scoped_json *object = frame_json(frame, err);

	if (!object || !file_entry_from_json(entry, object, err))
		return false;
	return make(entry, fd) ||
	       (errno == ENOENT && make_parents(entry->path) && make(entry, fd)) ||
	       fail_errno(err, "cannot store %s", entry->path);
}

/*
 * A file with no time of its own is dated a second back. The kernel's file times tick coarsely, and
 * a task's quick change would otherwise leave no trace.
 */
static void end_file(const struct file_entry *entry, int *fd)
{
	if (*fd < 0)
		return;

	struct timespec mtime = { entry->mtime_s ? entry->mtime_s : wall_ms() / 1000 - 1, 0 };

	futimens(*fd, (struct timespec[]){ mtime, mtime });
	close_fd(fd);
}

bool upload_receive(struct frame_reader *reader, struct error *err)
{
	scoped_fd int fd = -1;
	struct file_entry entry;
	struct frame frame;

	while (frame_read(reader, &frame, WAIT_FOREVER, err)) {
		if (frame.type == FRAME_FILE_DATA && fd >= 0) {
			if (!io_write(fd, frame.data, frame.len, WAIT_FOREVER, err))
				return fail_context(err, "cannot store %s", entry.path);
			continue;
		}
		end_file(&entry, &fd);
		if (frame.type == FRAME_START)
			return true;
		if (frame.type != FRAME_FILE)
			return fail(err, "a frame of type %d came among the files", frame.type);
		if (!begin_file(&frame, &entry, &fd, err))
			return false;
	}
	return false;
}
