/* One HTTP request and its reply. Each has a thread of its own, so a handler may block. */
#pragma once

#include "common/json.h"

#define HTTP_PARAMS_MAX 2

struct MHD_Connection;

struct exchange {
	void *context;		       /* the server's */
	char *params[HTTP_PARAMS_MAX]; /* the route's {parts} of the path, decoded */
	struct buf body;	       /* unless it is multipart and the route takes parts */
	int client_fd;		       /* only to watch for a hang-up */

	/* The handler's. `release` is called when the reply is sent or the client has gone. */
	void *state;
	void (*release)(void *state);

	/* The server's own. */
	struct MHD_Connection *connection;
	void (*talk)(void *state, int sock, bool early);
	bool replied;
};

/* NULL if there is none. */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Whether a header's comma-separated list has `item`, whatever its parameters. */
bool exchange_header_lists(const struct exchange *exchange, const char *name, const char *item);

/* The body as an object; an empty body is an empty one. */
json_t *exchange_json(const struct exchange *exchange, struct error *err);

/* How long the client may go without reading, in place of SILENCE_TIMEOUT. */
void exchange_set_patience(struct exchange *exchange, int64_t ms);

/* A handler gives one reply. Each is true, for `return reply_...()`. */

/* Takes `value`. */
bool reply_json(struct exchange *exchange, unsigned status, json_t *value);

/* `bytes` must last as long as the program. */
bool reply_static(struct exchange *exchange, const char *type, const void *bytes, size_t len);

bool reply_error(struct exchange *exchange, const struct error *err);
bool reply_wrong_method(struct exchange *exchange, const char *allowed);

/* Calls `produce` whenever the client has taken all so far. It adds bytes, or is false at the end.
 */
bool reply_stream(struct exchange *exchange, const char *type,
		  bool (*produce)(void *state, struct buf *out));

/*
 * Switches to `protocol`, with one more header. `talk` gets a socket that does not block, which is
 * closed when it returns. `early` says that the client sent bytes before the switch; they are lost.
 */
bool reply_upgrade(struct exchange *exchange, const char *protocol, const char *header,
		   const char *value, void (*talk)(void *state, int sock, bool early));
