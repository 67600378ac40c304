/* Bytes that leave in the order they came. Zeroed is empty; its user bounds what it adds. */
#pragma once

#include "common/buf.h"

struct mux_queue {
	struct buf buf; /* add to the queue by adding to this */
	size_t taken;
};

static inline size_t mux_queue_len(const struct mux_queue *queue)
{
	return queue->buf.len - queue->taken;
}

/* The oldest byte of a queue that is not empty. */
static inline const char *mux_queue_front(const struct mux_queue *queue)
{
	return queue->buf.data + queue->taken;
}

/* Forgets the oldest `len` bytes, and may move the rest. */
void mux_queue_drop(struct mux_queue *queue, size_t len);

/* Moves to `fd` as much as it takes without blocking. False, with errno, if it takes no more. */
bool mux_queue_write(struct mux_queue *queue, int fd);
