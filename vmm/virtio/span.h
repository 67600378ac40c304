/* Bytes that lie scattered in guest memory, used up from the front. Zeroed is empty. */
#pragma once

#include <sys/uio.h>

#include "common/util.h"

/* Above what Linux sends to any of our devices: 34 for a disk, 19 for a packet. */
#define SPAN_PIECES_MAX 40

struct span {
	size_t len; /* of what is left */
	unsigned first, end;
	struct iovec piece[SPAN_PIECES_MAX];
};

/* False if there are too many pieces. */
bool span_append(struct span *span, void *bytes, size_t len);

/* Each uses up `len` bytes. If there are fewer, it does nothing and is false. */
bool span_read(struct span *span, void *bytes, size_t len);
bool span_write(struct span *span, const void *bytes, size_t len);
bool span_skip(struct span *span, size_t len);

/* Drops all but the first `len` bytes, which must exist. */
void span_truncate(struct span *span, size_t len);
