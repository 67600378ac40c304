/* A handler gives one reply. Each of these is true, for `return reply_...()`. */
#pragma once

#include "api/http/exchange.h"

#define RETRY_AFTER_SECONDS "1" /* after ERROR_BUSY */

/* Each takes its last argument. */
bool reply_json(struct exchange *exchange, unsigned status, json_t *value);
bool reply_json_text(struct exchange *exchange, unsigned status, struct buf *text);

bool reply_empty(struct exchange *exchange, unsigned status);

/* With `headers` as in a reply_head. */
bool reply_json_as(struct exchange *exchange, unsigned status, const char *const *headers,
		   json_t *value);

/* `bytes` must last as long as the program. */
bool reply_static(struct exchange *exchange, const char *type, const void *bytes, size_t len);
bool reply_static_as(struct exchange *exchange, const char *const *headers, const void *bytes,
		     size_t len);

unsigned reply_error_status(const struct error *err);

/* The object that reply_error() sends. */
json_t *reply_error_json(const struct error *err);
bool reply_error(struct exchange *exchange, const struct error *err);
bool reply_wrong_method(struct exchange *exchange, const char *allowed);

enum stream_step {
	STREAM_MORE, /* it may have added bytes */
	STREAM_END,
	STREAM_BROKEN, /* the client sees the reply fail */
};

/* Calls `produce` whenever the client has taken all so far, and at last `release`, if given. */
bool reply_stream(struct exchange *exchange, const char *type,
		  enum stream_step (*produce)(void *state, struct buf *out), void *state,
		  void (*release)(void *state));

/* What a reply begins with. */
struct reply_head {
	unsigned status;
	uint64_t length;	    /* UINT64_MAX if it is not known */
	const char *const *headers; /* names and values in turn, up to a NULL name or value */
};

/* A whole reply, whose `bytes` last until the exchange's `release`. */
bool reply_lent(struct exchange *exchange, const struct reply_head *head, const void *bytes);

bool reply_stream_as(struct exchange *exchange, const struct reply_head *head,
		     enum stream_step (*produce)(void *state, struct buf *out), void *state,
		     void (*release)(void *state));

/*
 * Switches to `protocol`, with one more header unless that is NULL. `talk` gets the exchange's
 * state and a socket that does not block, which is closed when it returns.
 */
bool reply_upgrade(struct exchange *exchange, const char *protocol, const char *header,
		   const char *value, upgrade_fn *talk);

/* The same with `headers` as in a reply_head, among them "Upgrade". */
bool reply_upgrade_as(struct exchange *exchange, const char *const *headers, upgrade_fn *talk);
