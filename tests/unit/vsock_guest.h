/*
 * A guest's vsock stack, after Linux's net/vmw_vsock. It looks at its queues only when it is
 * interrupted, and aborts if the device sends past its credit.
 */
#pragma once

#include "tests/unit/driver.h"
#include "vmm/virtio/vsock.h"
#include "vmm/virtio/vsock_stream.h"

#define GUEST_PORT 1024 /* the only one on which it listens */
#define GUEST_PACKET_MAX KiB(64)

enum { GUEST_RX, GUEST_TX };

/* Both ends of a connection. The guest's counters and the host's are offsets in the pattern. */
struct connection {
	struct vsock_guest *guest;
	int fd; /* the host's end */
	uint64_t host_sent, host_received;
	bool host_saw_end;

	uint32_t host_port; /* 0 until the guest has accepted */
	uint32_t window, peer_window;
	uint64_t sent, received, consumed, consumed_as_told;
	uint32_t peer_forwarded;
	uint32_t peer_shutdown;
	unsigned credit_updates;
	bool was_reset;
};

struct vsock_guest {
	struct driver *driver;
	uint32_t window; /* of the connections to come */
	size_t appetite; /* how many more packets it will take; at first, no end of them */
	bool was_sated;

	uint64_t rx_addr, tx_addr;
	unsigned packets_put, packets_taken;

	struct connection *connection[2 * VSOCK_CONNECTIONS_MAX];
	size_t connection_count;

	/* Resets for connections that it does not know. */
	unsigned stray_resets;
	struct virtio_vsock_hdr last_stray;
};

struct vsock_guest *vsock_guest_new(void);
void vsock_guest_free(struct vsock_guest *guest);
DEFINE_SCOPED(vsock_guest, vsock_guest_free);

/* Saves the device, and carries on in a copy of the VM. */
void vsock_guest_move_to_clone(struct vsock_guest *guest);

/* Runs the device and the guest until neither has anything to do. */
void vsock_guest_run(struct vsock_guest *guest);

/* Connects from the host, and runs. The connection is freed with the guest. */
struct connection *vsock_guest_connect(struct vsock_guest *guest, uint32_t port);

/* Queues any packet, with `header->len` bytes of the pattern. False if the queue is full. */
bool vsock_guest_put(struct vsock_guest *guest, const struct virtio_vsock_hdr *header,
		     uint64_t pattern_offset);

/* Sends requests from `count` ports, or until the device takes no more. Returns their number. */
unsigned vsock_guest_flood(struct vsock_guest *guest, unsigned count);

/* The header that a connection's next packet would have. */
struct virtio_vsock_hdr guest_header(struct connection *connection, enum virtio_vsock_op op);

/* Sends a packet with no payload, and runs. */
void guest_say(struct connection *connection, enum virtio_vsock_op op, uint32_t flags);

/* Each moves up to `limit` bytes of the pattern without running, and returns their number. */
size_t guest_send(struct connection *connection, size_t limit);
size_t guest_receive(struct connection *connection, size_t limit);
size_t host_send(struct connection *connection, size_t limit);
size_t host_receive(struct connection *connection, size_t limit);
