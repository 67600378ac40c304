/* Whole reads and writes that can be bounded in time. Every program ignores SIGPIPE. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "common/buf.h"
#include "common/clock.h"
#include "common/error.h"

/* How long a call may wait. It binds only on descriptors that do not block. */
struct wait {
	int64_t deadline; /* then ERROR_TIMEOUT */
	int cancel_fd;	  /* a socket or -1; ERROR_CANCELLED once its peer hangs up */
};

#define WAIT_UNTIL(when) ((struct wait){ .deadline = (when), .cancel_fd = -1 })
#define WAIT_FOR(ms) WAIT_UNTIL(now_ms() + (ms))
#define WAIT_FOREVER WAIT_UNTIL(NO_DEADLINE)

/* `wait`, ending in `ms` if it would otherwise end later. */
struct wait wait_at_most(struct wait wait, int64_t ms);

/* Waits until poll() reports `events`, an error or a hang-up on `fd`. */
bool io_wait(int fd, short events, struct wait wait, struct error *err);

/* Waits for the deadline. Fails only if it is cancelled first. */
bool io_pause(struct wait wait, struct error *err);

/* Reads at least one byte and returns the count. The end of the stream is ERROR_CLOSED. */
ssize_t io_read_some(int fd, void *bytes, size_t len, struct wait wait, struct error *err);

bool io_read(int fd, void *bytes, size_t len, struct wait wait, struct error *err);
bool io_write(int fd, const void *bytes, size_t len, struct wait wait, struct error *err);

/* Uses up `iov`. */
bool io_writev(int fd, struct iovec *iov, size_t count, struct wait wait, struct error *err);

/* The same at an offset of a file. A file that ends early is ERROR_CLOSED. */
bool io_pread(int fd, void *bytes, size_t len, uint64_t offset, struct error *err);
bool io_pwrite(int fd, const void *bytes, size_t len, uint64_t offset, struct error *err);

/* Adds the rest of `fd` to `out`. More than `limit` bytes is ERROR_TOO_LARGE. */
bool io_read_rest(int fd, size_t limit, struct buf *out, struct error *err);

/* The same for the file `path` under `dir_fd`. Errors name the file. */
bool io_read_file(int dir_fd, const char *path, size_t limit, struct buf *out, struct error *err);

/* Writes `text` to a file that exists, as /proc and /sys want. Errors name the file. */
bool io_write_setting(int dir_fd, const char *path, const char *text, struct error *err);

void io_set_nonblocking(int fd);
