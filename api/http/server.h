/* An HTTP server on a Unix socket, for this user and root, with a thread for each connection. */
#pragma once

#include "api/http/router.h"
#include "common/scope.h"

/* `context` goes to each handler. */
struct server *server_start(const char *socket_path, const struct route *routes, void *context,
			    struct error *err);

/* Since when no request has been in progress; NO_DEADLINE while one is. */
int64_t server_idle_since(struct server *server);

/* Closes every connection, waits for the handlers, and removes the socket. */
void server_stop(struct server *server);
DEFINE_SCOPED(server, server_stop);
