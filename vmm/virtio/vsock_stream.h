/*
 * One vsock connection, joined to a socket on the host (Virtio 1.2, section 5.10.6).
 *
 * Each side may send only as much as the other has granted credit for. So a stream holds a bounded
 * number of bytes, and a reader that stops holds up its own writer and nobody else.
 */
#pragma once

#include <linux/virtio_vsock.h>

#include "vmm/virtio/span.h"

/* The credit that the guest gets. */
#define VSOCK_WINDOW KiB(256)

/* Bytes on their way, in memory that is allocated on first use. */
struct vsock_backlog {
	uint8_t *bytes;
	size_t start, end;
};

enum vsock_phase {
	VSOCK_NEW,	  /* the request has not gone out */
	VSOCK_CONNECTING, /* the guest has not answered */
	VSOCK_DIALING,	  /* the guest has asked, and the host has not answered */
	VSOCK_ACCEPTING,  /* the guest is owed a response */
	VSOCK_OPEN,
	VSOCK_RESETTING, /* the guest is owed a reset */
	VSOCK_DRAINING,	 /* the guest is gone; what it sent is still owed to the host */
};

struct vsock_stream {
	int fd; /* not owned; does not block */
	enum vsock_phase phase;

	/* To the host. The counters wrap. */
	struct vsock_backlog to_host;
	uint32_t forwarded, forwarded_as_told;
	bool credit_requested;
	uint32_t guest_shutdown; /* VIRTIO_VSOCK_SHUTDOWN_* */

	/* To the guest. */
	struct vsock_backlog to_guest;
	uint32_t sent, guest_forwarded, guest_window;
	bool readable, hung_up;
	bool host_ended, host_end_told;
};

void vsock_stream_release(struct vsock_stream *stream);

/* Takes note of epoll's edge-triggered `events` on the socket. */
void vsock_stream_on_socket(struct vsock_stream *stream, uint32_t events);

/* Takes a packet from the guest. */
void vsock_stream_receive(struct vsock_stream *stream, const struct virtio_vsock_hdr *header,
			  struct span *payload);

/* Whether there is a packet for the guest. May read the socket to find out. */
bool vsock_stream_has_packet(struct vsock_stream *stream);

/* Makes that packet: all of `header` but the addresses, and its payload in `room`. */
void vsock_stream_make_packet(struct vsock_stream *stream, struct virtio_vsock_hdr *header,
			      struct span *room);

/* Nothing is owed to either side. */
bool vsock_stream_is_over(const struct vsock_stream *stream);
