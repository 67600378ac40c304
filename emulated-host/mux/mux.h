/*
 * Many connections, and short messages, over one byte stream. Both ends run this module: one takes
 * sockets from clients, and the other connects each to a server.
 *
 * A stream is sent only as fast as its reader gives credit, so a slow reader holds up nobody else
 * and costs bounded memory. Half-closes and hang-ups pass through; stream.c says how.
 */
#pragma once

#include <poll.h>

#include "common/bounds.h"
#include "common/error.h"
#include "common/scope.h"
#include "emulated-host/mux/link.h"

/* A server's clients, and a program's two outputs. */
#define MUX_STREAMS_MAX (CONNECTIONS_MAX + 2)

#define MUX_MESSAGE_MAX MUX_PAYLOAD_MAX
#define MUX_WATCHED_MAX 16

struct mux_message {
	uint32_t kind;
	const char *data; /* not aligned; lasts until the handler returns */
	size_t len;
};

/* The owner of one end. Its functions may call mux_send() and mux_open(). */
struct mux_owner {
	void *context;

	/* Failing fails mux_run(). */
	bool (*receive)(void *context, const struct mux_message *message, struct error *err);

	/*
	 * Returns a descriptor that does not block, which the mux then owns. After ERROR_BUSY it is
	 * asked again; any other failure closes the client. NULL at the end that calls mux_open().
	 */
	int (*connect)(void *context, uint32_t service, struct error *err);
};

/* Owns `link_fd`, on failure too. */
struct mux *mux_new(int link_fd, struct mux_owner owner, struct error *err);

/* Closes the link and every stream at once. */
void mux_free(struct mux *mux);
DEFINE_SCOPED(mux, mux_free);

/* Queues a message of at most MUX_MESSAGE_MAX bytes. Messages and openings keep their order. */
void mux_send(struct mux *mux, uint32_t kind, const void *data, size_t len);

/*
 * Joins `socket`, which does not block, to `service` at the other end. Owns the socket, and closes
 * it if MUX_STREAMS_MAX are open.
 */
void mux_open(struct mux *mux, uint32_t service, int socket);

/*
 * Does a bounded amount of work, after waiting until there is some, or `deadline` passes, or one of
 * the caller's `watched` descriptors is ready. Sets their `revents`. A mux is of no more use after
 * this fails, which is with ERROR_CLOSED if the other end has gone.
 */
bool mux_run(struct mux *mux, struct pollfd *watched, size_t count, int64_t deadline,
	     struct error *err);

/* How many streams either end still has open: all of them, or those to one service. */
size_t mux_stream_count(const struct mux *mux);
size_t mux_service_stream_count(const struct mux *mux, uint32_t service);

/* How many bytes this end has passed to its sockets so far. */
uint64_t mux_bytes_delivered(const struct mux *mux);
