#include "common/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/scope.h"

struct wait wait_at_most(struct wait wait, int64_t ms)
{
	int64_t soon = now_ms() + ms;

	wait.deadline = MIN(wait.deadline, soon);
	return wait;
}

bool io_wait(int fd, short events, struct wait wait, struct error *err)
{
	struct pollfd fds[] = {
		{ .fd = fd, .events = events },
		{ .fd = wait.cancel_fd, .events = POLLRDHUP },
	};
	int ready;

	do
		ready = poll(fds, ARRAY_LEN(fds), timeout_until(wait.deadline));
	while (ready < 0 && errno == EINTR);

	if (ready < 0)
		return fail_errno(err, "cannot poll");
	if (fds[1].revents)
		return fail_as(err, ERROR_CANCELLED, "the client hung up");
	if (ready == 0)
		return fail_as(err, ERROR_TIMEOUT, "timed out");
	return true;
}

bool io_pause(struct wait wait, struct error *err)
{
	struct error outcome;

	io_wait(-1, 0, wait, &outcome);
	return outcome.kind == ERROR_TIMEOUT || fail_as(err, outcome.kind, "%s", outcome.message);
}

/* After a read or write that failed: waits, if trying again makes sense. */
static bool may_retry(int fd, short events, struct wait wait, struct error *err)
{
	if (errno == EAGAIN)
		return io_wait(fd, events, wait, err);
	return errno == EINTR || fail_errno(err, "cannot %s", events == POLLIN ? "read" : "write");
}

ssize_t io_read_some(int fd, void *bytes, size_t len, struct wait wait, struct error *err)
{
	for (;;) {
		ssize_t got = read(fd, bytes, len);

		if (got > 0)
			return got;
		if (got == 0) {
			fail_as(err, ERROR_CLOSED, "the connection closed");
			return -1;
		}
		if (!may_retry(fd, POLLIN, wait, err))
			return -1;
	}
}

bool io_read(int fd, void *bytes, size_t len, struct wait wait, struct error *err)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = io_read_some(fd, (char *)bytes + done, len - done, wait, err);

		if (got < 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool io_writev(int fd, struct iovec *iov, size_t count, struct wait wait, struct error *err)
{
	while (count > 0) {
		ssize_t put = writev(fd, iov, (int)count);

		if (put < 0) {
			if (!may_retry(fd, POLLOUT, wait, err))
				return false;
			continue;
		}

		size_t left = (size_t)put;

		for (; count > 0 && left >= iov->iov_len; iov++, count--)
			left -= iov->iov_len;
		if (count > 0)
			*iov = (struct iovec){ (char *)iov->iov_base + left, iov->iov_len - left };
	}
	return true;
}

bool io_write(int fd, const void *bytes, size_t len, struct wait wait, struct error *err)
{
	return io_writev(fd, &(struct iovec){ (void *)bytes, len }, 1, wait, err);
}

bool io_pread(int fd, void *bytes, size_t len, uint64_t offset, struct error *err)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = pread(fd, (char *)bytes + done, len - done, (off_t)(offset + done));

		if (got > 0)
			done += (size_t)got;
		else if (got == 0)
			return fail_as(err, ERROR_CLOSED, "the file is cut short");
		else if (errno != EINTR)
			return fail_errno(err, "cannot read");
	}
	return true;
}

bool io_pwrite(int fd, const void *bytes, size_t len, uint64_t offset, struct error *err)
{
	for (size_t done = 0; done < len;) {
		ssize_t put =
			pwrite(fd, (const char *)bytes + done, len - done, (off_t)(offset + done));

		if (put >= 0)
			done += (size_t)put;
		else if (errno != EINTR)
			return fail_errno(err, "cannot write");
	}
	return true;
}

bool io_read_rest(int fd, size_t limit, struct buf *out, struct error *err)
{
	char chunk[KiB(16)];

	for (size_t total = 0;;) {
		ssize_t got = read(fd, chunk, sizeof(chunk));

		if (got == 0)
			return true;
		if (got < 0) {
			if (!may_retry(fd, POLLIN, WAIT_FOREVER, err))
				return false;
			continue;
		}
		total += (size_t)got;
		if (total > limit)
			return fail_as(err, ERROR_TOO_LARGE, "larger than %zu bytes", limit);
		buf_add(out, chunk, (size_t)got);
	}
}

bool io_read_file(int dir_fd, const char *path, size_t limit, struct buf *out, struct error *err)
{
	scoped_fd int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "cannot open %s", path);
	return io_read_rest(fd, limit, out, err) || fail_context(err, "%s", path);
}

bool io_write_setting(int dir_fd, const char *path, const char *text, struct error *err)
{
	scoped_fd int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		return fail_errno(err, "cannot write \"%s\" to %s", text, path);
	return true;
}

void io_set_nonblocking(int fd)
{
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}
