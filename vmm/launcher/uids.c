#include "vmm/launcher/uids.h"

#include <fcntl.h>

#include "common/scope.h"

#define LEASES "/run/mayfly-uids"

static bool lock_free_uid(struct uids *uids, int fd, uint64_t *uid, struct error *err)
{
	for (uint32_t tried = 0; tried < uids->range.count; tried++) {
		*uid = (uint64_t)uids->range.first + uids->next;
		uids->next = (uids->next + 1) % uids->range.count;

		struct flock byte = { .l_type = F_WRLCK, .l_start = (off_t)*uid, .l_len = 1 };

		if (fcntl(fd, F_OFD_SETLK, &byte) == 0)
			return true;
		if (errno != EAGAIN)
			return fail_errno(err, "cannot lock " LEASES);
	}
	return fail_as(err, ERROR_BUSY, "all %u uids for VMMs are in use; raise --uid-count",
		       uids->range.count);
}

int uids_lease(struct uids *uids, uint64_t *uid, struct error *err)
{
	scoped_fd int fd = open(LEASES, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0) {
		fail_errno(err, "cannot open " LEASES);
		return -1;
	}
	return lock_free_uid(uids, fd, uid, err) ? take_fd(&fd) : -1;
}
