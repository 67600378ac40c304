#include "vmm/launcher/uids.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/scope.h"

#define FOLDER "/run/mayfly-uids"
#define LEASES FOLDER "/leases"

bool uids_mark(uint64_t uid, const struct process_name *name, struct error *err)
{
	scoped_heap char *path = xasprintf(FOLDER "/%lu", uid);

	return process_name_write(name, path, err);
}

/* In doubt, it is. */
bool uids_is_marked(uint64_t uid)
{
	scoped_heap char *path = xasprintf(FOLDER "/%lu", uid);
	struct process_name name;
	struct error err;
	pid_t pid;

	if (!process_name_read(&name, path, &err))
		return err.kind != ERROR_NOT_FOUND;

	scoped_fd int pidfd = process_name_open(&name, &pid, &err);

	if (pidfd >= 0 || err.kind != ERROR_NOT_FOUND)
		return true;
	unlink(path);
	return false;
}

static bool lock_free_uid(struct uids *uids, int fd, uint64_t *uid, struct error *err)
{
	for (uint32_t tried = 0; tried < uids->range.count; tried++) {
		*uid = (uint64_t)uids->range.first + uids->next;
		uids->next = (uids->next + 1) % uids->range.count;

		struct flock byte = { .l_type = F_WRLCK, .l_start = (off_t)*uid, .l_len = 1 };

		if (fcntl(fd, F_OFD_SETLK, &byte) < 0) {
			if (errno != EAGAIN)
				return fail_errno(err, "cannot lock " LEASES);
		} else if (uids_is_marked(*uid)) {
			byte.l_type = F_UNLCK;
			fcntl(fd, F_OFD_SETLK, &byte);
		} else {
			return true;
		}
	}
	return fail_as(err, ERROR_BUSY, "all %u uids for VMMs are in use; raise --uid-count",
		       uids->range.count);
}

int uids_lease(struct uids *uids, uint64_t *uid, struct error *err)
{
	mkdir(FOLDER, 0700); /* If that fails and matters, so does the open(). */

	scoped_fd int fd = open(LEASES, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0) {
		fail_errno(err, "cannot open " LEASES);
		return -1;
	}
	return lock_free_uid(uids, fd, uid, err) ? take_fd(&fd) : -1;
}
