/* One HTTP request to the daemon, on a connection of its own. The only user of libcurl. */
#pragma once

#include "cli/site.h"
#include "common/clock.h"
#include "common/json.h"

/* For a request that a healthy daemon answers at once. */
#define REST_TIMEOUT SECONDS(30)

#define REST_ID_BYTES 64

struct rest_request {
	const char *method;
	const char *path;
	const json_t *body; /* or NULL */
	int64_t timeout_ms; /* 0 for none */
	bool upgrade;	    /* ask for the framed stream */
};

struct rest_reply {
	json_t *body; /* an object, empty if the reply was */
	int stream;   /* after an upgrade: the socket, which does not block */
	char run_id[REST_ID_BYTES];
};

#define REST_GET(route) \
	(&(struct rest_request){ .method = "GET", .path = (route), .timeout_ms = REST_TIMEOUT })

#define scoped_reply __attribute__((cleanup(rest_reply_release))) struct rest_reply
#define REST_NO_REPLY ((struct rest_reply){ .stream = -1 })

void rest_reply_release(struct rest_reply *reply);

/*
 * Replaces `reply`. An error reply is a failure, with the daemon's own message. Nobody listening,
 * or a daemon that says it is shutting down, is ERROR_UNAVAILABLE. A connection that closes before
 * the reply is whole is ERROR_CLOSED.
 */
bool rest_send(const struct site *site, const struct rest_request *request,
	       struct rest_reply *reply, struct error *err);

/* Whether rest_send() failed in one of those ways: the daemon is absent, or on its way out. */
bool rest_found_no_daemon(const struct error *err);

/* Tells the daemon to exit once its runs have ended; `force` cancels them. Does not wait. */
bool rest_shut_down(const struct site *site, bool force, struct error *err);
