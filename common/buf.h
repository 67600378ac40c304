/* A growing run of bytes. Zeroed is empty; its user bounds what it adds. */
#pragma once

#include "common/util.h"

struct buf {
	char *data; /* NULL until something is added; then followed by a NUL */
	size_t len;
	size_t capacity;
};

#define scoped_buf __attribute__((cleanup(buf_release))) struct buf

void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_add_text(struct buf *buf, const char *text);

/* Adds `len` bytes for the caller to fill in, and returns them. */
char *buf_extend(struct buf *buf, size_t len);

/* Keeps the first `len` bytes, which must exist, and the memory. */
void buf_truncate(struct buf *buf, size_t len);

/* The contents as a string; never NULL. */
const char *buf_text(const struct buf *buf);

/* Frees the memory and leaves `buf` empty. */
void buf_release(struct buf *buf);
