#include "vmm/virtio/net.h"

#include <linux/virtio_ids.h>
#include <linux/virtio_net.h>
#include <string.h>
#include <sys/socket.h>

#include "common/guest_net.h"
#include "vmm/virtio/tap.h"

enum { QUEUE_TO_GUEST, QUEUE_FROM_GUEST, QUEUE_COUNT };
enum { THROTTLE_FROM_GUEST, THROTTLE_TO_GUEST, THROTTLE_COUNT };

#define HEADER_BYTES sizeof(struct virtio_net_hdr_v1)

_Static_assert(TAP_FRAME_MAX >= GUEST_NET_FRAME_MAX, "one buffer serves both");

struct net {
	struct virtio_device device;
	struct virtio_net_config config; /* its status is what the guest was last told */
	struct watch wire;		 /* or the TAP; -1 if there is none */
	bool is_tap;
	bool has_told_tap; /* what this driver can take */

	/* Taken from the wire, since only that tells its length. It waits here for buffers. */
	struct virtio_net_hdr_v1 header;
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

static bool is_frame_len(const struct net *net, size_t len)
{
	return len >= ETH_HLEN && len <= (net->is_tap ? TAP_FRAME_MAX : GUEST_NET_FRAME_MAX);
}

static void unplug(struct net *net)
{
	loop_close(net->device.host.loop, &net->wire);
	net->frame_len = 0;
}

/*
 * False if the wire is full. Any other failure loses the frame, as on a real one. A TAP checks the
 * header itself. For a wire that can only ask for a checksum, which it does without.
 */
static bool write_wire(struct net *net, struct span *frame)
{
	span_skip(frame, net->is_tap ? 0 : HEADER_BYTES);

	struct msghdr message = { .msg_iov = frame->piece + frame->first,
				  .msg_iovlen = frame->end - frame->first };
	ssize_t sent = net->is_tap ? writev(net->wire.fd, message.msg_iov, (int)message.msg_iovlen)
				   : sendmsg(net->wire.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

	return sent >= 0 || errno != EAGAIN;
}

static bool transmit_frame(struct net *net)
{
	struct virtq *queue = &net->device.queue[QUEUE_FROM_GUEST];
	struct throttle *throttle = &net->device.throttle[THROTTLE_FROM_GUEST];
	struct virtq_chain chain;

	if (throttle->is_waiting || !virtq_pop(queue, &chain))
		return false;
	if (chain.readable.len < HEADER_BYTES) {
		virtio_fault(&net->device, "a frame lacks its header");
		return false;
	}

	size_t len = chain.readable.len - HEADER_BYTES;

	if (net->wire.fd >= 0 && is_frame_len(net, len)) {
		if (!write_wire(net, &chain.readable)) {
			virtq_unpop(queue, 1);
			return false;
		}
		virtio_count(&net->device, true, len);
		throttle_charge(throttle, (uint32_t)len);
	}
	virtq_push(queue, chain.head, 0);
	return true;
}

/* False if the wire is empty. An empty message cannot be told from its end. */
static bool read_wire(struct net *net)
{
	struct iovec room[] = { { &net->header, HEADER_BYTES }, { net->frame, TAP_FRAME_MAX } };
	struct msghdr message = { .msg_iov = &room[1], .msg_iovlen = 1 };

	net->header = (struct virtio_net_hdr_v1){ .flags = VIRTIO_NET_HDR_F_DATA_VALID };

	ssize_t got = net->is_tap ? readv(net->wire.fd, room, ARRAY_LEN(room))
				  : recvmsg(net->wire.fd, &message, MSG_DONTWAIT | MSG_TRUNC);
	size_t len = (size_t)got - (net->is_tap ? HEADER_BYTES : 0);

	if (got > 0)
		net->frame_len = is_frame_len(net, len) ? len : 0;
	else if (got < 0 && errno == EINVAL && net->is_tap)
		return true; /* it has dropped a frame that no header can describe */
	else if (got == 0 || errno != EAGAIN)
		unplug(net);
	return got > 0;
}

/* Whether no more buffers may go to this frame. A TAP's is then dropped. */
static bool has_overflowed(struct net *net, const struct delivery *delivery)
{
	bool can_merge = !net->is_tap || virtio_agreed(&net->device, VIRTIO_NET_F_MRG_RXBUF);

	if (delivery->count < (can_merge ? net->device.queue[QUEUE_TO_GUEST].state.size : 1))
		return false;
	if (net->is_tap)
		net->frame_len = 0;
	else
		virtio_fault(&net->device, "all its buffers are too small for one frame");
	return true;
}

/* Spreads the frame over as many buffers as it takes. False if there are too few. */
static bool fill_buffers(struct net *net, struct delivery *delivery)
{
	struct virtq *queue = &net->device.queue[QUEUE_TO_GUEST];
	struct virtq_chain chain;

	for (size_t done = 0; done < net->frame_len; delivery->count++) {
		size_t header_len = delivery->count == 0 ? HEADER_BYTES : 0;

		if (has_overflowed(net, delivery) || !virtq_pop(queue, &chain))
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
		return net->frame_len == 0;
	}
	net->header.num_buffers = (uint16_t)delivery.count;
	span_write(&delivery.header, &net->header, HEADER_BYTES);
	for (unsigned i = 0; i < delivery.count; i++)
		virtq_stage(queue, delivery.buffer[i].head, delivery.buffer[i].len);
	virtq_publish(queue);
	virtio_count(&net->device, false, net->frame_len);
	throttle_charge(&net->device.throttle[THROTTLE_TO_GUEST], (uint32_t)net->frame_len);
	net->frame_len = 0;
	return true;
}

static bool receive_frame(struct net *net)
{
	if (net->device.throttle[THROTTLE_TO_GUEST].is_waiting)
		return false;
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

	if (net->is_tap && !net->has_told_tap) {
		tap_offload(net->wire.fd, device->registers.driver_features);
		net->has_told_tap = true;
	}
	while (transmitted < VIRTIO_WORK_BUDGET && transmit_frame(net))
		transmitted++;
	while (received < VIRTIO_WORK_BUDGET && device->live && receive_frame(net))
		received++;
	if (!net->is_tap)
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
		net->frame = xreallocarray(NULL, TAP_FRAME_MAX, 1);
	net->wire.fd = wire;

	/* Edge-triggered, so that a wire which must wait for the guest does not spin the loop. */
	bool is_watched = loop_add(device->host.loop, &net->wire,
				   EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, err);

	if (!is_watched)
		unplug(net);
	virtio_serve(device);
	return is_watched;
}

static void reset(struct virtio_device *device)
{
	net_of(device)->frame_len = 0;
	net_of(device)->has_told_tap = false;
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
	.throttle_count = THROTTLE_COUNT,
	.work = work,
	.reset = reset,
	.transfer = transfer,
	.free = net_free,
};

static struct net *new_nic(const struct virtio_host *host, uint64_t features, struct error *err)
{
	struct net *net = NEW(struct net);

	net->wire = (struct watch){ -1, wire_ready };
	if (!virtio_init(&net->device, &net_kind, host, err)) {
		virtio_free(&net->device);
		return NULL;
	}

	/* Without MRG_RXBUF, Linux would give each buffer the size of the largest frame. */
	net->device.features |= features | BIT(VIRTIO_NET_F_MRG_RXBUF);
	net->device.is_paused = true;
	net->device.config = &net->config;
	net->device.config_len = sizeof(net->config);
	return net;
}

struct virtio_device *net_new(const struct virtio_host *host, struct error *err)
{
	uint64_t features = BIT(VIRTIO_NET_F_MAC) | BIT(VIRTIO_NET_F_MTU) |
			    BIT(VIRTIO_NET_F_STATUS) | BIT(VIRTIO_NET_F_CSUM) |
			    BIT(VIRTIO_NET_F_GUEST_CSUM);
	struct net *net = new_nic(host, features, err);

	if (!net)
		return NULL;
	net->config = (struct virtio_net_config){ .mac = { GUEST_NET_MAC }, .mtu = GUEST_NET_MTU };
	return &net->device;
}

struct virtio_device *net_new_tap(const struct virtio_host *host, int fd, const struct vmm_tap *tap,
				  struct error *err)
{
	scoped_fd int owned = fd;
	uint64_t features = tap_features() | (tap->mtu ? BIT(VIRTIO_NET_F_MTU) : 0) |
			    (all_zero(tap->mac, ETH_ALEN) ? 0 : BIT(VIRTIO_NET_F_MAC));
	struct net *net = new_nic(host, features, err);

	if (!net)
		return NULL;
	net->is_tap = true;
	net->config.mtu = tap->mtu;
	memcpy(net->config.mac, tap->mac, ETH_ALEN);
	if (net_plug(&net->device, take_fd(&owned), err))
		return &net->device;
	virtio_free(&net->device);
	return NULL;
}
