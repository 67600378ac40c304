#include "common/buf.h"

#include <stdlib.h>
#include <string.h>

char *buf_extend(struct buf *buf, size_t len)
{
	size_t needed;

	if (__builtin_add_overflow(buf->len + 1, len, &needed))
		abort();
	if (!buf->data || needed > buf->capacity) {
		buf->capacity = MAX(needed, buf->capacity * 2);
		buf->data = xreallocarray(buf->data, buf->capacity, 1);
	}
	buf->len += len;
	buf->data[buf->len] = '\0';
	return buf->data + buf->len - len;
}

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
	char *room = buf_extend(buf, len);

	if (len > 0)
		memcpy(room, bytes, len);
}

void buf_add_text(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_truncate(struct buf *buf, size_t len)
{
	buf->len = len;
	if (buf->data)
		buf->data[len] = '\0';
}

const char *buf_text(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

void buf_release(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}
