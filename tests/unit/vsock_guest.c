#include "tests/unit/vsock_guest.h"

#include <string.h>
#include <sys/socket.h>

#define HEADER_BYTES sizeof(struct virtio_vsock_hdr)
#define RX_BYTES KiB(4)
#define TX_BYTES (HEADER_BYTES + GUEST_PACKET_MAX)
#define STRAY_PORTS 1000000
#define TX_SLOTS (VIRTQ_SIZE_MAX / 2) /* a packet takes two descriptors */

/* Each descriptor has a buffer of its own. */
static void fill_rx(struct vsock_guest *guest)
{
	struct ring *ring = &guest->driver->ring[GUEST_RX];

	while (ring->free_count > 0) {
		uint64_t addr = guest->rx_addr + ring->first_free * RX_BYTES;

		ring_add(ring, &(struct buffer){ addr, RX_BYTES, true }, 1);
	}
	driver_kick(guest->driver, GUEST_RX);
}

struct vsock_guest *vsock_guest_new(void)
{
	struct vsock_guest *guest = NEW(struct vsock_guest);
	struct driver *driver = driver_new(VIRTQ_SIZE_MAX);
	struct error err;

	guest->driver = driver;
	guest->window = KiB(256);
	guest->appetite = SIZE_MAX;
	guest->rx_addr = driver_alloc(driver, VIRTQ_SIZE_MAX * RX_BYTES);
	guest->tx_addr = driver_alloc(driver, TX_SLOTS * TX_BYTES);
	driver_start(driver, vsock_new(&driver->host, &err));
	fill_rx(guest);
	return guest;
}

void vsock_guest_free(struct vsock_guest *guest)
{
	for (size_t i = 0; i < guest->connection_count; i++) {
		close_fd(&guest->connection[i]->fd);
		free(guest->connection[i]);
	}
	driver_free(guest->driver);
	free(guest);
}

void vsock_guest_move_to_clone(struct vsock_guest *guest)
{
	scoped(driver) *original = guest->driver;
	scoped_fd int saved = driver_save(original);
	struct error err;

	guest->driver = driver_clone(original);
	guest->driver->device = vsock_new(&guest->driver->host, &err);
	must(guest->driver->device && driver_load(guest->driver, saved, &err));
}

bool vsock_guest_put(struct vsock_guest *guest, const struct virtio_vsock_hdr *header,
		     uint64_t pattern_offset)
{
	uint64_t addr = guest->tx_addr + guest->packets_put % TX_SLOTS * TX_BYTES;
	struct buffer parts[] = { { addr, HEADER_BYTES, false },
				  { addr + HEADER_BYTES, header->len, false } };
	char *packet = driver_view(guest->driver, addr, TX_BYTES);

	if (guest->packets_put - guest->packets_taken == TX_SLOTS)
		return false;
	must(header->len <= GUEST_PACKET_MAX);
	memcpy(packet, header, HEADER_BYTES);
	pattern_fill(packet + HEADER_BYTES, header->len, pattern_offset);
	ring_add(&guest->driver->ring[GUEST_TX], parts, header->len > 0 ? 2 : 1);
	driver_kick(guest->driver, GUEST_TX);
	guest->packets_put++;
	return true;
}

struct virtio_vsock_hdr guest_header(struct connection *connection, enum virtio_vsock_op op)
{
	return (struct virtio_vsock_hdr){
		.src_cid = VSOCK_GUEST_CID,
		.dst_cid = VSOCK_HOST_CID,
		.src_port = GUEST_PORT,
		.dst_port = connection->host_port,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.op = (uint16_t)op,
		.buf_alloc = connection->window,
		.fwd_cnt = (uint32_t)connection->consumed,
	};
}

static bool put(struct connection *connection, enum virtio_vsock_op op, uint32_t flags, size_t len)
{
	struct virtio_vsock_hdr header = guest_header(connection, op);

	header.flags = flags;
	header.len = (uint32_t)len;
	if (!vsock_guest_put(connection->guest, &header, connection->sent))
		return false;
	connection->sent += len;
	connection->consumed_as_told = connection->consumed;
	return true;
}

/* Requests come in the order of connecting, and each is answered before the next is made. */
static void answer_request(struct vsock_guest *guest, const struct virtio_vsock_hdr *request)
{
	struct connection *connection = guest->connection[guest->connection_count - 1];
	bool listens = request->dst_port == GUEST_PORT;

	connection->host_port = request->src_port;

	struct virtio_vsock_hdr answer =
		guest_header(connection, listens ? VIRTIO_VSOCK_OP_RESPONSE : VIRTIO_VSOCK_OP_RST);

	answer.src_port = request->dst_port;
	must(vsock_guest_put(guest, &answer, 0));
}

static struct connection *find(struct vsock_guest *guest, const struct virtio_vsock_hdr *header)
{
	for (size_t i = 0; i < guest->connection_count; i++)
		if (guest->connection[i]->host_port == header->src_port)
			return guest->connection[i];
	return NULL;
}

static void take_packet(struct vsock_guest *guest, const char *packet, size_t len)
{
	struct virtio_vsock_hdr header;

	memcpy(&header, packet, HEADER_BYTES);
	must(len == HEADER_BYTES + header.len && header.type == VIRTIO_VSOCK_TYPE_STREAM);
	must(header.src_cid == VSOCK_HOST_CID && header.dst_cid == VSOCK_GUEST_CID);
	if (header.op == VIRTIO_VSOCK_OP_REQUEST) {
		must(!find(guest, &header));
		answer_request(guest, &header);
	}

	struct connection *connection = find(guest, &header);

	if (!connection) {
		must(header.op == VIRTIO_VSOCK_OP_RST);
		guest->stray_resets++;
		guest->last_stray = header;
		return;
	}
	if (header.op == VIRTIO_VSOCK_OP_RW) {
		must(header.len > 0 && !connection->was_reset && !connection->peer_shutdown);
		must(pattern_matches(packet + HEADER_BYTES, header.len, connection->received));
		connection->received += header.len;
		must(connection->received - connection->consumed_as_told <= connection->window);
	}
	connection->peer_window = header.buf_alloc;
	connection->peer_forwarded = header.fwd_cnt;
	connection->peer_shutdown |= header.op == VIRTIO_VSOCK_OP_SHUTDOWN ? header.flags : 0;
	connection->credit_updates += header.op == VIRTIO_VSOCK_OP_CREDIT_UPDATE;
	connection->was_reset |= header.op == VIRTIO_VSOCK_OP_RST;
}

static void serve_queues(struct vsock_guest *guest)
{
	struct driver *driver = guest->driver;
	struct vring_used_elem used;

	while (ring_take(&driver->ring[GUEST_TX], &used))
		guest->packets_taken++;
	for (; guest->appetite > 0 && ring_take(&driver->ring[GUEST_RX], &used); guest->appetite--)
		take_packet(guest,
			    driver_view(driver, guest->rx_addr + used.id * RX_BYTES, RX_BYTES),
			    used.len);
	guest->was_sated = guest->appetite == 0;
	fill_rx(guest);
}

void vsock_guest_run(struct vsock_guest *guest)
{
	if (guest->was_sated) /* what it left then has had its interrupt */
		serve_queues(guest);
	for (driver_run(guest->driver); driver_take_interrupt(guest->driver);
	     driver_run(guest->driver))
		serve_queues(guest);
}

struct connection *vsock_guest_connect(struct vsock_guest *guest, uint32_t port)
{
	struct connection *connection = NEW(struct connection);

	must(guest->connection_count < ARRAY_LEN(guest->connection));
	guest->connection[guest->connection_count++] = connection;
	connection->guest = guest;
	connection->window = guest->window;
	vsock_connect(guest->driver->device, socket_pair(&connection->fd), port);
	vsock_guest_run(guest);
	return connection;
}

unsigned vsock_guest_flood(struct vsock_guest *guest, unsigned count)
{
	struct connection stray = { .guest = guest, .host_port = STRAY_PORTS };

	while (stray.host_port < STRAY_PORTS + count &&
	       put(&stray, VIRTIO_VSOCK_OP_REQUEST, 0, 0)) {
		vsock_guest_run(guest);
		stray.host_port++;
	}
	return stray.host_port - STRAY_PORTS;
}

void guest_say(struct connection *connection, enum virtio_vsock_op op, uint32_t flags)
{
	vsock_guest_run(connection->guest);
	must(put(connection, op, flags, 0));
	vsock_guest_run(connection->guest);
}

size_t guest_send(struct connection *connection, size_t limit)
{
	uint32_t in_flight = (uint32_t)connection->sent - connection->peer_forwarded;
	size_t credit = MIN(connection->window, connection->peer_window) - in_flight;
	size_t len = MIN(MIN(limit, credit), GUEST_PACKET_MAX);

	return len > 0 && put(connection, VIRTIO_VSOCK_OP_RW, 0, len) ? len : 0;
}

size_t guest_receive(struct connection *connection, size_t limit)
{
	size_t len = MIN(limit, connection->received - connection->consumed);

	connection->consumed += len;

	uint64_t untold = connection->consumed - connection->consumed_as_told;

	if (untold > 0 && (connection->window - untold < GUEST_PACKET_MAX ||
			   connection->consumed == connection->received))
		put(connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0, 0);
	return len;
}

size_t host_send(struct connection *connection, size_t limit)
{
	char chunk[KiB(32)];
	size_t len = MIN(limit, sizeof(chunk));

	pattern_fill(chunk, len, connection->host_sent);

	ssize_t sent = send(connection->fd, chunk, len, MSG_NOSIGNAL);

	connection->host_sent += (size_t)MAX(sent, 0);
	return (size_t)MAX(sent, 0);
}

size_t host_receive(struct connection *connection, size_t limit)
{
	char chunk[KiB(32)];
	ssize_t got = read(connection->fd, chunk, MIN(limit, sizeof(chunk)));

	if (got <= 0) {
		connection->host_saw_end |= got == 0 || errno == ECONNRESET;
		return 0;
	}
	must(pattern_matches(chunk, (size_t)got, connection->host_received));
	connection->host_received += (size_t)got;
	return (size_t)got;
}
