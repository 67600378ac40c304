#include "vmm/virtio/vsock.h"

#include <linux/virtio_ids.h>
#include <stdio.h>
#include <sys/queue.h>

#include "common/unix.h"
#include "vmm/virtio/vsock_stream.h"

enum { QUEUE_TO_GUEST, QUEUE_FROM_GUEST, QUEUE_EVENTS, QUEUE_COUNT };

/* Beyond the connections, room for resets that answer packets which belong to none. */
#define LINKS_MAX (VSOCK_CONNECTIONS_MAX + VIRTQ_SIZE_MAX)

/* Far from the ports that a guest would dial. */
#define DIALED_PORTS_END BIT(30)

struct ports {
	uint32_t host, guest;
};

struct link {
	TAILQ_ENTRY(link) entry;
	struct vsock *vsock;
	struct ports ports;
	struct watch socket; /* -1 while the guest dials, or if there is only a reset to send */
	bool owes_greeting;
	struct vsock_stream stream;
};

struct vsock {
	struct virtio_device device;
	struct virtio_vsock_config config;
	struct watch line; /* -1 if there is none */
	uint32_t last_host_port;
	uint32_t link_count;
	TAILQ_HEAD(, link) links; /* whoever has just sent goes to the back */
};

static struct vsock *vsock_of(struct virtio_device *device)
{
	return container_of(device, struct vsock, device);
}

static void socket_ready(struct watch *socket, uint32_t events)
{
	struct link *link = container_of(socket, struct link, socket);

	vsock_stream_on_socket(&link->stream, events);
	virtio_serve(&link->vsock->device);
}

static struct link *add_link(struct vsock *vsock, struct ports ports, int fd)
{
	struct link *link = NEW(struct link);

	link->vsock = vsock;
	link->ports = ports;
	link->socket = (struct watch){ fd, socket_ready };
	link->stream.fd = fd;
	link->stream.phase = fd < 0 ? VSOCK_RESETTING : VSOCK_NEW;
	TAILQ_INSERT_TAIL(&vsock->links, link, entry);
	vsock->link_count++;
	return link;
}

static void remove_link(struct vsock *vsock, struct link *link)
{
	TAILQ_REMOVE(&vsock->links, link, entry);
	vsock->link_count--;
	loop_close(vsock->device.host.loop, &link->socket);
	vsock_stream_release(&link->stream);
	free(link);
}

static struct link *find_link(struct vsock *vsock, struct ports ports)
{
	struct link *link;

	TAILQ_FOREACH(link, &vsock->links, entry)
		if (link->ports.host == ports.host && link->ports.guest == ports.guest)
			break;
	return link;
}

size_t vsock_room(struct virtio_device *device)
{
	return VSOCK_CONNECTIONS_MAX - MIN(vsock_of(device)->link_count, VSOCK_CONNECTIONS_MAX);
}

/* The socket starts out writable, and that event sends the link's first packet. */
static void watch_socket(struct vsock *vsock, struct link *link)
{
	struct error ignored;

	if (!loop_add(vsock->device.host.loop, &link->socket, EPOLLIN | EPOLLOUT | EPOLLET,
		      &ignored))
		remove_link(vsock, link);
}

static void call_guest(struct vsock *vsock, int fd, uint32_t port, bool with_greeting)
{
	struct ports ports = { .guest = port };

	if (vsock_room(&vsock->device) == 0) {
		close(fd);
		return;
	}
	do
		ports.host = ++vsock->last_host_port;
	while (find_link(vsock, ports));

	struct link *link = add_link(vsock, ports, fd);

	link->owes_greeting = with_greeting;
	watch_socket(vsock, link);
}

void vsock_connect(struct virtio_device *device, int fd, uint32_t port)
{
	call_guest(vsock_of(device), fd, port, false);
}

void vsock_join(struct virtio_device *device, int fd, uint32_t port)
{
	call_guest(vsock_of(device), fd, port, true);
}

/* Nothing else has been sent, so this fails only if the client has left. Its socket shows that. */
static void greet(struct link *link)
{
	char greeting[16];
	int len = snprintf(greeting, sizeof(greeting), "OK %u\n", link->ports.host);
	struct error ignored;

	link->owes_greeting = false;
	unix_send(link->socket.fd, greeting, (size_t)len, NULL, &ignored);
}

/*
 * Any packet that belongs to no connection gets a reset, but for a request that can be passed on.
 */
static void meet_stranger(struct vsock *vsock, struct ports ports,
			  const struct virtio_vsock_hdr *header)
{
	bool may_dial = header->op == VIRTIO_VSOCK_OP_REQUEST &&
			header->type == VIRTIO_VSOCK_TYPE_STREAM && vsock->line.fd >= 0 &&
			vsock_room(&vsock->device) > 0;
	struct vsock_stream *stream = &add_link(vsock, ports, -1)->stream;
	struct vmm_dial dial = { ports.host, ports.guest };
	struct error ignored;

	if (may_dial && unix_send(vsock->line.fd, &dial, sizeof(dial), NULL, &ignored)) {
		stream->phase = VSOCK_DIALING;
		stream->guest_window = header->buf_alloc;
	}
}

static void answer_dial(struct vsock *vsock, const struct vmm_dial *dial, struct unix_fds *fds)
{
	struct link *link = find_link(vsock, (struct ports){ dial->host_port, dial->guest_port });

	if (!link || link->stream.phase != VSOCK_DIALING)
		return; /* the guest has given up */
	link->stream.phase = fds->count == 1 ? VSOCK_ACCEPTING : VSOCK_RESETTING;
	if (fds->count == 1) {
		link->stream.fd = link->socket.fd = take_fd(fds->fd);
		watch_socket(vsock, link);
	}
}

static void line_ready(struct watch *line, uint32_t events)
{
	struct vsock *vsock = container_of(line, struct vsock, line);
	scoped_fds fds = { 0 };
	struct vmm_dial dial;
	struct error ignored;

	(void)events;
	if (unix_receive(line->fd, &dial, sizeof(dial), &fds, WAIT_UNTIL(0), &ignored))
		answer_dial(vsock, &dial, &fds);
	else
		loop_close(vsock->device.host.loop, line);
	virtio_serve(&vsock->device);
}

static void deliver(struct vsock *vsock, const struct virtio_vsock_hdr *header,
		    struct span *payload)
{
	struct ports ports = { header->dst_port, header->src_port };
	struct link *link = find_link(vsock, ports);

	if (header->src_cid != vsock->config.guest_cid || header->dst_cid != VSOCK_HOST_CID)
		return;
	if (link && header->type == VIRTIO_VSOCK_TYPE_STREAM)
		vsock_stream_receive(&link->stream, header, payload);
	else if (!link && header->op != VIRTIO_VSOCK_OP_RST)
		meet_stranger(vsock, ports, header);
	if (link && link->owes_greeting && link->stream.phase == VSOCK_OPEN)
		greet(link);
}

/* With no room for a reset, the guest's packets wait until it takes some (section 5.10.6.1). */
static bool receive_packet(struct vsock *vsock)
{
	struct virtq *queue = &vsock->device.queue[QUEUE_FROM_GUEST];
	struct virtio_vsock_hdr header;
	struct virtq_chain chain;

	if (vsock->link_count == LINKS_MAX || !virtq_pop(queue, &chain))
		return false;
	if (!span_read(&chain.readable, &header, sizeof(header)) ||
	    header.len > chain.readable.len) {
		virtio_fault(&vsock->device, "a packet is cut short");
		return false;
	}
	span_truncate(&chain.readable, header.len);
	deliver(vsock, &header, &chain.readable);
	virtq_push(queue, chain.head, 0);
	return true;
}

static struct link *next_sender(struct vsock *vsock)
{
	struct link *link;

	TAILQ_FOREACH(link, &vsock->links, entry)
		if (vsock_stream_has_packet(&link->stream))
			break;
	return link;
}

static bool send_packet(struct vsock *vsock)
{
	struct virtq *queue = &vsock->device.queue[QUEUE_TO_GUEST];
	struct link *link = next_sender(vsock);
	struct virtq_chain chain;

	if (!link || !virtq_pop(queue, &chain))
		return false;

	struct span room = chain.writable;
	struct virtio_vsock_hdr header = {
		.src_cid = VSOCK_HOST_CID,
		.dst_cid = vsock->config.guest_cid,
		.src_port = link->ports.host,
		.dst_port = link->ports.guest,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
	};

	if (!span_skip(&room, sizeof(header)) || room.len == 0) {
		virtio_fault(&vsock->device, "a buffer is too small for a packet");
		return false;
	}
	vsock_stream_make_packet(&link->stream, &header, &room);
	span_write(&chain.writable, &header, sizeof(header));
	virtq_push(queue, chain.head, sizeof(header) + header.len);

	TAILQ_REMOVE(&vsock->links, link, entry);
	TAILQ_INSERT_TAIL(&vsock->links, link, entry);
	return true;
}

static bool work(struct virtio_device *device)
{
	struct vsock *vsock = vsock_of(device);
	unsigned received = 0, sent = 0;

	while (received < VIRTIO_WORK_BUDGET && receive_packet(vsock))
		received++;
	while (sent < VIRTIO_WORK_BUDGET && device->live && send_packet(vsock))
		sent++;

	bool was_full = vsock->link_count == LINKS_MAX;

	for (struct link *link = TAILQ_FIRST(&vsock->links), *next; link; link = next) {
		next = TAILQ_NEXT(link, entry);
		if (vsock_stream_is_over(&link->stream))
			remove_link(vsock, link);
	}
	return received == VIRTIO_WORK_BUDGET || sent == VIRTIO_WORK_BUDGET ||
	       (was_full && vsock->link_count < LINKS_MAX);
}

/*
 * A clone has none of the host's sockets, so it resets each connection that its guest still knows.
 * That needs no transport reset, which would race with the clone's first connection.
 */
static bool transfer(struct virtio_device *device, struct state *state, struct error *err)
{
	struct vsock *vsock = vsock_of(device);
	uint32_t count = vsock->link_count;
	struct link *link;

	state_field(state, vsock->last_host_port);
	state_field(state, count);
	if (count > LINKS_MAX)
		return fail_damaged(err, "it has too many connections");
	while (vsock->link_count < count)
		add_link(vsock, (struct ports){ 0 }, -1);
	TAILQ_FOREACH(link, &vsock->links, entry)
		state_field(state, link->ports);
	return true;
}

static void reset(struct virtio_device *device)
{
	struct vsock *vsock = vsock_of(device);

	while (!TAILQ_EMPTY(&vsock->links))
		remove_link(vsock, TAILQ_FIRST(&vsock->links));
}

static void vsock_free(struct virtio_device *device)
{
	reset(device);
	loop_close(device->host.loop, &vsock_of(device)->line);
	free(vsock_of(device));
}

static const struct virtio_kind vsock_kind = {
	.name = "vsock",
	.id = VIRTIO_ID_VSOCK,
	.queue_count = QUEUE_COUNT,
	.work = work,
	.reset = reset,
	.transfer = transfer,
	.free = vsock_free,
};

struct virtio_device *vsock_new(const struct virtio_host *host, struct error *err)
{
	struct vsock *vsock = NEW(struct vsock);

	TAILQ_INIT(&vsock->links);
	vsock->line = (struct watch){ -1, line_ready };
	if (!virtio_init(&vsock->device, &vsock_kind, host, err)) {
		virtio_free(&vsock->device);
		return NULL;
	}
	vsock->config.guest_cid = VSOCK_GUEST_CID;
	vsock->device.config = &vsock->config;
	vsock->device.config_len = sizeof(vsock->config);
	return &vsock->device;
}

struct virtio_device *vsock_new_with_line(const struct virtio_host *host, uint32_t guest_cid,
					  int line, struct error *err)
{
	scoped_fd int owned = line;
	struct virtio_device *device = vsock_new(host, err);

	if (!device)
		return NULL;

	struct vsock *vsock = vsock_of(device);

	vsock->config.guest_cid = guest_cid;
	vsock->last_host_port = DIALED_PORTS_END - 1;
	vsock->line.fd = take_fd(&owned);
	if (loop_add(host->loop, &vsock->line, EPOLLIN, err))
		return device;
	virtio_free(device);
	return NULL;
}
