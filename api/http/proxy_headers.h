/*
 * Which headers cross between a client and a server in a sandbox. To the client that server seems
 * to be the API itself, so nothing of the API's may go in, and nothing may come out that a browser,
 * a front proxy or a client with a key would obey on the API's behalf.
 *
 * A server with an origin of its own cannot be taken for the API, so nearly all crosses.
 */
#pragma once

#include "api/http/upstream.h"

/* Adds a request's header to `head` as a line, under its own name or another, or leaves it out. */
void proxy_headers_add_inbound(struct buf *head, const char *name, const char *value,
			       bool has_own_origin);

/* Names and values in turn, up to a NULL. */
struct proxy_headers {
	char *list[2 * (PROXY_HEADERS_MAX + 5) + 1];
	size_t count;
};

#define scoped_proxy_headers __attribute__((cleanup(proxy_headers_release))) struct proxy_headers

/*
 * Those for the reply of the server on `port`, whose root the client knows as `prefix`.
 * That is NULL if it has its own origin.
 */
void proxy_headers_outbound(struct proxy_headers *headers, const struct upstream *upstream,
			    uint16_t port, const char *prefix);
void proxy_headers_release(struct proxy_headers *headers);
