/* What all ways of talking to the daemon share: the caller's key, and the daemon's refusals. */
#pragma once

#include "common/frame.h"

enum wire_status {
	STATUS_SWITCHING_PROTOCOLS = 101,
	STATUS_UNAUTHORIZED = 401,
	STATUS_FORBIDDEN = 403,
	STATUS_NOT_FOUND = 404,
	STATUS_CONFLICT = 409,
	STATUS_TOO_MANY_REQUESTS = 429,
};

/*
 * Adds a header, without its line's end; nothing if `value` is NULL or empty. `source` is the
 * value's name to the user.
 */
bool wire_add_header(struct buf *line, const char *start, const char *value, const char *source,
		     struct error *err);

/* The same for MAYFLY_API_KEY. */
bool wire_add_key(struct buf *line, struct error *err);

/*
 * Fails in the daemon's own words. 404 is ERROR_NOT_FOUND, 409 ERROR_CONFLICT and 429 ERROR_BUSY. A
 * daemon that says it is shutting down is ERROR_UNAVAILABLE.
 */
bool wire_explain_refusal(long status, const struct buf *body, struct error *err);

/*
 * The object in a stream's exit frame, which the caller owns. One that holds an error is a failure.
 */
json_t *wire_last_word(const struct frame *frame, struct error *err);
