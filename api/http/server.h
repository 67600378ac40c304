/* An HTTP server with a thread for each connection. */
#pragma once

#include "api/http/router.h"
#include "common/scope.h"

/* One protocol among those that share a listener. */
struct service {
	const struct route *const *routes; /* tables, up to a NULL */
	const char *advice;		   /* for whoever asks for a path that is in none */

	/* Called for every request: before its body is read, and when it is over. */
	bool (*admit)(struct exchange *exchange, const struct route *route, struct error *err);
	void (*leave)(struct exchange *exchange);

	bool (*reply_error)(struct exchange *exchange, const struct error *err);
};

struct server_plan {
	const struct service *(*choose)(const struct exchange *exchange); /* by a request's head */
	void *context;							  /* for each exchange */

	/* Optional. Called as a reply begins, `took_us` after its request. `route` may be NULL. */
	void (*answered)(const struct exchange *exchange, const struct route *route,
			 int64_t took_us);

	int64_t patience_ms;	   /* with a silent client */
	bool knows_owner;	   /* by the credentials of a Unix socket's peer */
	const gid_t *owners_group; /* whose members count as the owner too; or NULL */

	/* PEM text, which must outlive the server. Without the first there is no TLS. */
	const char *tls_certificate, *tls_key;
};

/* Takes `listener`. If that is -1, it fails and leaves `err` alone. */
struct server *server_start(int listener, const struct server_plan *plan, struct error *err);

/* Since when no request has been in progress; NO_DEADLINE while one is. */
int64_t server_idle_since(struct server *server);

/* Closes every connection, and waits for the handlers. */
void server_stop(struct server *server);
