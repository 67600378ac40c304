/*
 * Reads the HTTP/1 reply of a server that is not trusted. Whatever is wrong with it is ERROR_GUEST.
 */
#pragma once

#include "common/inside_bounds.h"
#include "common/io.h"

#define UPSTREAM_NO_LENGTH UINT64_MAX

/* Zeroed, with `sock` set, it is ready. The socket stays its owner's. */
struct upstream {
	int sock;
	struct buf unread; /* from `used` on; its owner may add what it has read ahead */
	size_t used;

	/* The head. A name is a token, and a value has no control character but tab. */
	unsigned status;
	size_t header_count;
	struct upstream_header {
		char *name;
		const char *value;
	} headers[PROXY_HEADERS_MAX];
	uint64_t length; /* of the body, if the head tells it */

	bool is_chunked, is_within_chunk;
	uint64_t left; /* of the body or the chunk */
};

void upstream_release(struct upstream *upstream);

/* Passes over interim replies, all but a 101. */
bool upstream_read_head(struct upstream *upstream, struct wait wait, struct error *err);

/* The first with this name, or NULL. */
const char *upstream_header(const struct upstream *upstream, const char *name);

/* Adds the next bytes of the body to `out`; none at its end. */
bool upstream_read_body(struct upstream *upstream, struct buf *out, struct wait wait,
			struct error *err);
