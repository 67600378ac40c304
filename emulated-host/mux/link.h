/* The one byte stream between the two ends of a mux, as frames. Nothing here blocks. */
#pragma once

#include "common/error.h"
#include "emulated-host/mux/queue.h"

#define MUX_PAYLOAD_MAX KiB(128)

enum mux_frame_type {
	MUX_MESSAGE, /* for the other end's owner; `value` is its kind */
	MUX_OPEN,    /* a new stream; `value` is the service that it wants */
	MUX_DATA,
	MUX_CREDIT, /* the receiver may send `value` more bytes */
	MUX_END,    /* no more data, but the other direction goes on */
	MUX_CLOSE,  /* the sender's last frame on this stream */
	MUX_FRAME_TYPES,
};

/* Both ends run on one machine, so this travels as it stands. `len` bytes follow. */
struct mux_header {
	uint16_t type;
	uint16_t stream;
	uint32_t value;
	uint32_t len;
};

struct mux_link {
	int fd;
	struct mux_queue in;
	struct mux_queue out;
};

/* Called with each frame; the payload lasts until it returns. */
typedef bool mux_frame_handler(void *context, const struct mux_header *header, const char *payload,
			       struct error *err);

/* Queues a frame, however much is queued already. */
void mux_link_send(struct mux_link *link, struct mux_header header, const void *payload);

/* Whether so much is queued that data which can wait should. */
bool mux_link_congested(const struct mux_link *link);

/* Writes what the link takes now. */
bool mux_link_flush(struct mux_link *link, struct error *err);

/* Reads a bounded amount and handles each whole frame. The end of the link is ERROR_CLOSED. */
bool mux_link_receive(struct mux_link *link, mux_frame_handler *handle, void *context,
		      struct error *err);

/* Closes the descriptor and frees the queues. */
void mux_link_release(struct mux_link *link);
