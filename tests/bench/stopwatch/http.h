/*
 * Just enough HTTP/1.0 for the daemon and for Firecracker. Setting up one of libcurl's transfers
 * would be a good part of what is timed.
 */
#pragma once

#include "common/json.h"

#define HTTP_NOT_MODIFIED 304

struct http {
	const char *path; /* of a Unix socket */
	int sock;	  /* opened when it is needed, and kept for as long as the server does */
	long status;	  /* the latest */
};

#define HTTP_TO(socket_path) ((struct http){ .path = (socket_path), .sock = -1 })
#define scoped_http __attribute__((cleanup(http_close))) struct http

void http_close(struct http *http);

/* `body` may be NULL. `answer` starts empty, and gets the reply's. A status from 400 up fails. */
bool http_call(struct http *http, const char *method, const char *target, const json_t *body,
	       struct buf *answer, struct error *err);

/*
 * GETs `target` with an API key and the ETag of the latest reply, and drops the body. `request`
 * starts as NULL, is kept from call to call, and is the caller's to free.
 */
bool http_poll(struct http *http, const char *target, const char *key, char **request,
	       struct error *err);
