/* One HTTP request and its reply. Each has a thread of its own, so a handler may block. */
#pragma once

#include <stdatomic.h>

#include "common/json.h"
#include "common/log.h"

#define HTTP_PARAMS_MAX 3

struct MHD_Connection;

/* `early` says that the client sent bytes before the switch; they are lost. */
typedef void upgrade_fn(void *state, int sock, bool early);

/* Memory that several exchanges share. */
struct byte_budget {
	_Atomic uint64_t *held; /* NULL for no limit */
	uint64_t limit;
};

struct exchange {
	void *context; /* the server's */
	const char *method;
	const char *path;		   /* still encoded, and without the query */
	char *params[HTTP_PARAMS_MAX];	   /* the route's {parts} of the path, decoded */
	struct buf body;		   /* unless it is multipart and the route takes parts */
	int client_fd;			   /* only to watch for a hang-up */
	const atomic_bool *server_stops;   /* then a hang-up is not the client's doing */
	bool is_from_owner;		   /* from our own user, or root */
	char id[LOG_REQUEST_ID_CHARS + 1]; /* in its reply, and in all that it logs */

	/* Set by the server's `admit`. The body and a whole reply count against the budget. */
	void *visitor;
	struct byte_budget budget;
	const char *actor, *tenant; /* for the log; each may stay NULL */

	bool may_quote_guest; /* in an error, which then stays out of the log */
	int64_t patience_ms;  /* how long the client may be silent, or not read */

	/* The handler's. `release` is called when the reply is sent or the client has gone. */
	void *state;
	void (*release)(void *state);

	/* The server's own. */
	struct MHD_Connection *connection;
	upgrade_fn *talk;
	atomic_uint users; /* the connection, and under TLS the thread that talks */
	void (*finish)(struct exchange *exchange);
	uint64_t held;
	unsigned status; /* of the reply; 0 until there is one */
};

/* The last user to let go frees all that it holds, and calls `finish`. */
void exchange_let_go(struct exchange *exchange);

/* NULL if there is none. */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Whether a header's comma-separated list has `item`, whatever its parameters. */
bool exchange_header_lists(const struct exchange *exchange, const char *name, const char *item);

/* Decodes each %XX in place, and returns `text`. */
char *url_unescape(char *text);

/* The query's parameters, decoded, as an object of strings. */
json_t *exchange_query(const struct exchange *exchange);

/* One of them, which may hold any bytes. False if there is none. */
bool exchange_query_bytes(const struct exchange *exchange, const char *name, struct buf *bytes);

/* Adds the query as it was sent, with its "?" if there is one. */
void exchange_add_raw_query(const struct exchange *exchange, struct buf *out);

void exchange_each_header(const struct exchange *exchange,
			  void (*visit)(void *context, const char *name, const char *value),
			  void *context);

/*
 * Says how much memory it holds now. Past the budget that is ERROR_BUSY, but counts all the same.
 */
bool exchange_hold(struct exchange *exchange, uint64_t bytes, struct error *err);

/* For a gate that lets in a request with no budget, which nobody would pay for holding. */
bool exchange_check_no_body(const struct exchange *exchange, struct error *err);

/* ERROR_TOO_LARGE past REQUEST_BYTES_MAX, ERROR_BUSY past the budget. */
bool exchange_add_to_body(struct exchange *exchange, const char *data, size_t len,
			  struct error *err);
void exchange_drop_body(struct exchange *exchange);

/* Whether a body of the length that the client has announced would fit. */
bool exchange_check_length(const struct exchange *exchange, struct error *err);

/* Starts the client's time anew. What a handler spent waiting is not the client's silence. */
void exchange_restart_timer(const struct exchange *exchange);
