#include "vmm/virtio/net.h"

#include <linux/virtio_ids.h>
#include <linux/virtio_net.h>
#include <sys/socket.h>

#include "common/guest_net.h"

enum { QUEUE_TO_GUEST, QUEUE_FROM_GUEST, QUEUE_COUNT };

#define HEADER_BYTES sizeof(struct virtio_net_hdr_v1)

struct net {
	struct virtio_device device;
	struct virtio_net_config config; /* its status is what the guest was last told */
	bool is_paused;
	struct watch wire; /* -1 if there is none */

	/* Taken from the wire, since only that tells its length. It waits here for buffers. */
	uint8_t *frame;
	size_t frame_len; /* 0 if there is none */
};

/* The guest's buffers that a frame has gone into so far. */
struct delivery {
	unsigned count;
	struct span header; /* in the first */
	struct {
		uint16_t head;
		uint32_t len;
	} buffer[VIRTQ_SIZE_MAX];
};

static struct net *net_of(struct virtio_device *device)
{
	return container_of(device, struct net, device);
}

static bool is_frame_len(size_t len)
{
	return len >= ETH_HLEN && len <= GUEST_NET_FRAME_MAX;
}

static void unplug(struct net *net)
{
	loop_close(net->device.host.loop, &net->wire);
	net->frame_len = 0;
}

/* False if the wire is full. Any other failure loses the frame, as on a real one. */
static bool write_wire(struct net *net, struct span *frame)
{
	struct msghdr message = { .msg_iov = frame->piece + frame->first,
				  .msg_iovlen = frame->end - frame->first };

	return sendmsg(net->wire.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
}

/* The header can only ask for a checksum, which the wire does without. */
static bool transmit_frame(struct net *net)
{
	struct virtq *queue = &net->device.queue[QUEUE_FROM_GUEST];
	struct virtq_chain chain;

	if (!virtq_pop(queue, &chain))
		return false;
	if (!span_skip(&chain.readable, HEADER_BYTES)) {
		virtio_fault(&net->device, "a frame lacks its header");
		return false;
	}
	if (net->wire.fd >= 0 && is_frame_len(chain.readable.len) &&
	    !write_wire(net, &chain.readable)) {
		virtq_unpop(queue, 1);
		return false;
	}
	virtio_count(&net->device, true, chain.readable.len);
	virtq_push(queue, chain.head, 0);
	return true;
}

/* False if the wire is empty. An empty message cannot be told from its end. */
static bool read_wire(struct net *net)
{
	struct iovec room = { net->frame, GUEST_NET_FRAME_MAX };
	struct msghdr message = { .msg_iov = &room, .msg_iovlen = 1 };
	ssize_t len = recvmsg(net->wire.fd, &message, MSG_DONTWAIT | MSG_TRUNC);

	if (len > 0)
		net->frame_len = is_frame_len((size_t)len) ? (size_t)len : 0;
	else if (len == 0 || errno != EAGAIN)
		unplug(net);
	return len > 0;
}

/* Spreads the frame over as many buffers as it takes. False if there are too few. */
static bool fill_buffers(struct net *net, struct delivery *delivery)
{
	struct virtq *queue = &net->device.queue[QUEUE_TO_GUEST];
	struct virtq_chain chain;

	for (size_t done = 0; done < net->frame_len; delivery->count++) {
		size_t header_len = delivery->count == 0 ? HEADER_BYTES : 0;

		if (delivery->count == queue->state.size) {
			virtio_fault(&net->device, "all its buffers are too small for one frame");
			return false;
		}
		if (!virtq_pop(queue, &chain))
			return false;
		if (chain.writable.len < HEADER_BYTES) {
			virtio_fault(&net->device, "a buffer is too small for a header");
			return false;
		}
		if (header_len)
			delivery->header = chain.writable;

		size_t len = MIN(net->frame_len - done, chain.writable.len - header_len);

		span_skip(&chain.writable, header_len);
		span_write(&chain.writable, net->frame + done, len);
		delivery->buffer[delivery->count].head = chain.head;
		delivery->buffer[delivery->count].len = (uint32_t)(header_len + len);
		done += len;
	}
	return true;
}

/* The driver must get all of a frame's buffers at once (section 5.1.6.4.1), or none. */
static bool deliver_frame(struct net *net)
{
	struct virtq *queue = &net->device.queue[QUEUE_TO_GUEST];
	struct delivery delivery = { 0 };

	if (!fill_buffers(net, &delivery)) {
		virtq_unpop(queue, delivery.count);
		return false;
	}

	struct virtio_net_hdr_v1 header = { .flags = VIRTIO_NET_HDR_F_DATA_VALID,
					    .num_buffers = (uint16_t)delivery.count };

	span_write(&delivery.header, &header, sizeof(header));
	for (unsigned i = 0; i < delivery.count; i++)
		virtq_stage(queue, delivery.buffer[i].head, delivery.buffer[i].len);
	virtq_publish(queue);
	virtio_count(&net->device, false, net->frame_len);
	net->frame_len = 0;
	return true;
}

static bool receive_frame(struct net *net)
{
	if (net->frame_len > 0)
		return deliver_frame(net);
	return net->wire.fd >= 0 && read_wire(net) && (net->frame_len == 0 || deliver_frame(net));
}

static void report_link(struct net *net)
{
	uint16_t status = net->wire.fd >= 0 ? VIRTIO_NET_S_LINK_UP : 0;

	virtio_change_config(&net->device, &net->config.status, &status, sizeof(status));
}

static bool work(struct virtio_device *device)
{
	struct net *net = net_of(device);
	unsigned transmitted = 0, received = 0;

	if (net->is_paused)
		return false;
	while (transmitted < VIRTIO_WORK_BUDGET && transmit_frame(net))
		transmitted++;
	while (received < VIRTIO_WORK_BUDGET && device->live && receive_frame(net))
		received++;
	report_link(net);
	return transmitted == VIRTIO_WORK_BUDGET || received == VIRTIO_WORK_BUDGET;
}

static void wire_ready(struct watch *wire, uint32_t events)
{
	struct net *net = container_of(wire, struct net, wire);

	if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))
		unplug(net);
	virtio_serve(&net->device);
}

bool net_plug(struct virtio_device *device, int wire, struct error *err)
{
	struct net *net = net_of(device);

	unplug(net);
	if (!net->frame)
		net->frame = xreallocarray(NULL, GUEST_NET_FRAME_MAX, 1);
	net->wire.fd = wire;

	/* Edge-triggered, so that a wire which must wait for the guest does not spin the loop. */
	bool is_watched = loop_add(device->host.loop, &net->wire,
				   EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, err);

	if (!is_watched)
		unplug(net);
	virtio_serve(device);
	return is_watched;
}

void net_pause(struct virtio_device *device, bool is_paused)
{
	net_of(device)->is_paused = is_paused;
	if (!is_paused)
		virtio_serve(device);
}

static bool transfer(struct virtio_device *device, struct state *state, struct error *err)
{
	(void)err;
	state_field(state, net_of(device)->config.status);
	return true;
}

static void net_free(struct virtio_device *device)
{
	struct net *net = net_of(device);

	unplug(net);
	free(net->frame);
	free(net);
}

static const struct virtio_kind net_kind = {
	.name = "network",
	.id = VIRTIO_ID_NET,
	.queue_count = QUEUE_COUNT,
	.work = work,
	.transfer = transfer,
	.free = net_free,
};

struct virtio_device *net_new(const struct virtio_host *host, struct error *err)
{
	struct net *net = NEW(struct net);

	net->is_paused = true;
	net->wire = (struct watch){ -1, wire_ready };
	if (!virtio_init(&net->device, &net_kind, host, err)) {
		virtio_free(&net->device);
		return NULL;
	}

	/* Without MRG_RXBUF, Linux would give each buffer the size of the largest frame. */
	net->device.features |= BIT(VIRTIO_NET_F_MAC) | BIT(VIRTIO_NET_F_MTU) |
				BIT(VIRTIO_NET_F_STATUS) | BIT(VIRTIO_NET_F_MRG_RXBUF) |
				BIT(VIRTIO_NET_F_CSUM) | BIT(VIRTIO_NET_F_GUEST_CSUM);
	net->config = (struct virtio_net_config){ .mac = { GUEST_NET_MAC }, .mtu = GUEST_NET_MTU };
	net->device.config = &net->config;
	net->device.config_len = sizeof(net->config);
	return &net->device;
}
