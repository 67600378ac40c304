/*
 * Reads and writes of a few fixed files that do not hold up the loop: through io_uring, or
 * plainly where the host forbids that.
 */
#pragma once

#include "common/loop.h"

#define FILE_RING_DEPTH 8
#define FILE_RING_FILES_MAX 16

/* Embedded in its owner, and left alone until `done`. */
struct file_op {
	bool writing;
	bool syncing;  /* in place of a transfer, with a `len` of 0 */
	unsigned file; /* an index into the ring's files */
	uint8_t *data;
	size_t len;
	uint64_t offset;

	/* Called from the loop, never from file_ring_start(). `error` is 0 or an errno. */
	void (*done)(struct file_op *op, int error);
};

/* The descriptors stay the caller's, and must outlive the ring. */
struct file_ring *file_ring_new(struct loop *loop, const int *fds, unsigned count,
				struct error *err);

/* The same for one file, which can also be synced, and swapped. */
struct file_ring *file_ring_new_swappable(struct loop *loop, int fd, struct error *err);

/* Nothing may be in flight. */
bool file_ring_swap(struct file_ring *ring, int fd, struct error *err);

/* Finishes what is in flight first. */
void file_ring_free(struct file_ring *ring);

/* Transfers all of `op`, using it up. At most FILE_RING_DEPTH may be in flight. */
void file_ring_start(struct file_ring *ring, struct file_op *op);

/* Waits until nothing is in flight, including what the `done`s start. */
void file_ring_drain(struct file_ring *ring);
