/* One end of one forwarded connection: what passes between its socket and the link. */
#pragma once

#include <sys/queue.h>

#include "emulated-host/mux/link.h"

/* How much of a stream, each way, may be sent and not yet written to the socket at the far end. */
#define MUX_WINDOW KiB(256)

/* How far past its credit a client's last bytes may go, once it has hung up. */
#define MUX_OVERDRAFT MiB(1)

struct mux_stream {
	struct mux_link *link;
	uint16_t id;
	uint32_t service;
	int fd;		   /* -1 until the server accepts */
	bool faces_client; /* else it faces the server */

	size_t credit;		/* how much more may be sent */
	size_t owed;		/* written to the socket, and not yet credited */
	struct mux_queue inbox; /* waiting for room in the socket */

	bool readable; /* the mux sets these two from the socket's events */
	bool hung_up;
	bool sent_end;
	bool got_end;
	bool passed_end; /* on to the socket */
	bool sent_close; /* and the socket is closed */
	bool got_close;

	/* For the mux. */
	bool in_line;
	TAILQ_ENTRY(mux_stream) line;
};

/* Takes in a frame of this stream. One that breaks the rules is ERROR_INVALID. */
bool mux_stream_receive(struct mux_stream *stream, const struct mux_header *header,
			const char *payload, struct error *err);

/* Writes what the socket takes now, then the end of the data. Returns the bytes written. */
size_t mux_stream_deliver(struct mux_stream *stream);

/* Sends one frame's worth from the socket. Call it only while the stream can. */
bool mux_stream_can_send(const struct mux_stream *stream);
void mux_stream_send(struct mux_stream *stream);

/* Whether the time has come to finish: to send the last frames and close the socket. */
bool mux_stream_is_over(const struct mux_stream *stream);
void mux_stream_finish(struct mux_stream *stream);
