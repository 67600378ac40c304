#include "vmm/virtio/span.h"

#include <string.h>

bool span_append(struct span *span, void *bytes, size_t len)
{
	if (span->end == SPAN_PIECES_MAX)
		return false;
	span->piece[span->end++] = (struct iovec){ bytes, len };
	span->len += len;
	return true;
}

/* Uses up `len` bytes, copying them to `out` or filling them from `in` where those are given. */
static bool advance(struct span *span, char *out, const char *in, size_t len)
{
	if (len > span->len)
		return false;
	span->len -= len;
	for (size_t done = 0; done < len;) {
		struct iovec *piece = &span->piece[span->first];
		size_t step = MIN(len - done, piece->iov_len);

		if (out)
			memcpy(out + done, piece->iov_base, step);
		if (in)
			memcpy(piece->iov_base, in + done, step);
		*piece = (struct iovec){ (char *)piece->iov_base + step, piece->iov_len - step };
		span->first += piece->iov_len == 0;
		done += step;
	}
	return true;
}

bool span_read(struct span *span, void *bytes, size_t len)
{
	return advance(span, bytes, NULL, len);
}

bool span_write(struct span *span, const void *bytes, size_t len)
{
	return advance(span, NULL, bytes, len);
}

bool span_skip(struct span *span, size_t len)
{
	return advance(span, NULL, NULL, len);
}

void span_truncate(struct span *span, size_t len)
{
	span->len = len;
	for (span->end = span->first; len > 0; span->end++) {
		struct iovec *piece = &span->piece[span->end];

		piece->iov_len = MIN(piece->iov_len, len);
		len -= piece->iov_len;
	}
}
