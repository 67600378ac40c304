#include "tests/fuzz/devices/own_steps.h"

#include <linux/virtio_blk.h>
#include <sys/socket.h>

#include "common/guest_net.h"
#include "common/unix.h"
#include "tests/unit/vsock_guest.h"
#include "vmm/virtio/blk.h"
#include "vmm/virtio/net.h"

/* The disk's. */

static void offer_disk_request(struct script *script)
{
	struct choices *choices = script->choices;
	static const uint32_t types[] = {
		VIRTIO_BLK_T_IN,  VIRTIO_BLK_T_OUT,   VIRTIO_BLK_T_IN,
		VIRTIO_BLK_T_OUT, VIRTIO_BLK_T_FLUSH, VIRTIO_BLK_T_GET_ID
	};
	struct virtio_blk_outhdr header = { 0 };

	header.type =
		(uint32_t)choose_mostly(choices, types[choose_below(choices, ARRAY_LEN(types))]);
	header.sector =
		choose_mostly(choices, choose_below(choices, DISK_BLOCKS) * DISK_BLOCK / 512);

	uint64_t blocks = choose_mostly(choices, choose_below(choices, 6));
	struct buffer buffers[3];

	buffers[0] = place_header(script, &header, sizeof(header));
	buffers[1] = choose_data(script, blocks * DISK_BLOCK, header.type != VIRTIO_BLK_T_OUT);
	buffers[2] = choose_data(script, 1, true);
	offer(script, 0, buffers, ARRAY_LEN(buffers));
}

static void offer_discard(struct script *script)
{
	struct choices *choices = script->choices;
	struct virtio_blk_outhdr header = { .type = VIRTIO_BLK_T_DISCARD };
	struct virtio_blk_discard_write_zeroes range;
	struct buffer buffers[3];

	range.sector =
		choose_mostly(choices, choose_below(choices, DISK_BLOCKS) * DISK_BLOCK / 512);
	range.num_sectors = (uint32_t)choose_mostly(choices, choose_below(choices, DISK_BLOCKS) *
								     DISK_BLOCK / 512);
	range.flags = (uint32_t)choose_mostly(choices, 0);
	buffers[0] = place_header(script, &header, sizeof(header));
	buffers[1] = place_header(script, &range, sizeof(range));
	buffers[2] = choose_data(script, 1, true);
	offer(script, 0, buffers, ARRAY_LEN(buffers));
}

/* The balloon's. A report may cover the rings themselves. */

static void offer_report(struct script *script)
{
	struct buffer pages[32];
	size_t count = 1 + choose_below(script->choices, ARRAY_LEN(pages));

	for (size_t i = 0; i < count; i++)
		pages[i] = choose_data(script, MiB(2), true);
	if (choose_below(script->choices, 8) == 1)
		*pages = (struct buffer){ DRIVER_HOLE_END, DRIVER_RAM_END - DRIVER_HOLE_END, true };
	offer(script, choose_queue(script), pages, count);
}

/* Pages to inflate by, or statistics. */
static void offer_numbers(struct script *script)
{
	uint32_t numbers[16];

	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		numbers[i] =
			(uint32_t)choose_mostly(script->choices, choose(script->choices, uint8_t));

	struct buffer list = place_header(script, numbers, sizeof(numbers));

	offer(script, choose_queue(script), &list, 1);
}

/* vsock's. */

static struct virtio_vsock_hdr sound_header(uint32_t host_port, unsigned op)
{
	struct connection connection = { .host_port = host_port, .window = KiB(64) };

	return guest_header(&connection, (enum virtio_vsock_op)op);
}

static void offer_packets(struct script *script)
{
	struct choices *choices = script->choices;
	uint32_t host_port = script->host_port[choose_below(choices, SOCKETS)];
	unsigned op = choose_below(choices, 2 * VIRTIO_VSOCK_OP_CREDIT_REQUEST);
	struct virtio_vsock_hdr header = sound_header(
		host_port, op > VIRTIO_VSOCK_OP_CREDIT_REQUEST + 1 ? VIRTIO_VSOCK_OP_RW : op);
	struct buffer buffers[2];

	header.src_cid = choose_mostly(choices, header.src_cid);
	header.dst_cid = choose_mostly(choices, header.dst_cid);
	header.dst_port = (uint32_t)choose_mostly(choices, header.dst_port);
	header.type = (uint16_t)choose_mostly(choices, header.type);
	header.buf_alloc = (uint32_t)choose_mostly(choices, header.buf_alloc);
	header.fwd_cnt = (uint32_t)choose_mostly(choices, header.fwd_cnt);
	header.flags = choose(choices, uint8_t);
	header.len = choose(choices, uint16_t);
	buffers[0] = place_header(script, &header, sizeof(header));
	buffers[1] = choose_data(script, header.len, false);
	for (unsigned count = 1 + choose_below(choices, 8); count > 0; count--)
		offer(script, GUEST_TX, buffers, ARRAY_LEN(buffers));
}

static void offer_room(struct script *script)
{
	struct buffer room = choose_data(script, KiB(4), true);

	for (unsigned count = 1 + choose_below(script->choices, 16); count > 0; count--)
		offer(script, GUEST_RX, &room, 1);
}

static void connect_and_accept(struct script *script, unsigned index)
{
	uint32_t first_port = script->model == DIALING_VSOCK ? BIT(30) : 1;
	struct virtio_vsock_hdr answer =
		sound_header(first_port + script->calls++, VIRTIO_VSOCK_OP_RESPONSE);
	struct buffer packet = place_header(script, &answer, sizeof(answer));

	script->host_port[index] = answer.dst_port;
	(script->model == VSOCK ? vsock_connect : vsock_join)(
		script->driver->device, socket_pair(&script->socket[index]), GUEST_PORT);
	if (choose_mostly(script->choices, true)) {
		offer_room(script);
		turn_loop(script);
		offer(script, GUEST_TX, &packet, 1);
	}
}

static void use_socket(struct script *script)
{
	static const char zeros[KiB(64)];
	char received[KiB(64)];
	unsigned index = choose_below(script->choices, SOCKETS);
	unsigned action = choose_below(script->choices, 4);
	size_t amount = choose(script->choices, uint16_t);
	int *fd = &script->socket[index];

	if (*fd < 0) {
		connect_and_accept(script, index);
	} else if (action == 0) {
		send(*fd, zeros, amount, MSG_NOSIGNAL);
	} else if (action == 1) {
		recv(*fd, received, amount, 0);
	} else if (action == 2) {
		shutdown(*fd, (int)(amount % (SHUT_RDWR + 1)));
	} else {
		close_fd(fd);
	}
}

/* The guest dials the port that its next packets may use, and the owner answers some dial. */
static void use_line(struct script *script)
{
	unsigned index = choose_below(script->choices, SOCKETS);
	struct virtio_vsock_hdr request = sound_header(UINT32_MAX - index, VIRTIO_VSOCK_OP_REQUEST);
	struct buffer packet = place_header(script, &request, sizeof(request));
	scoped_fds fds = { 0 };
	struct vmm_dial dial;
	struct error err;

	script->host_port[index] = request.dst_port;
	offer(script, GUEST_TX, &packet, 1);
	if (script->peer < 0 || read(script->peer, &dial, sizeof(dial)) != sizeof(dial))
		return;
	close_fd(&script->socket[index]);
	if (choose_below(script->choices, 4))
		fds.fd[fds.count++] = socket_pair(&script->socket[index]);
	must(unix_send(script->peer, &dial, sizeof(dial), &fds, &err));
}

/* The NIC's. Its queues are in the order of vsock's. */

static void offer_frames(struct script *script)
{
	struct buffer frame = choose_data(script, choose(script->choices, uint16_t), false);

	for (unsigned count = 1 + choose_below(script->choices, 8); count > 0; count--)
		offer(script, GUEST_TX, &frame, 1);
}

static void use_wire(struct script *script)
{
	char frame[GUEST_NET_FRAME_MAX + 1] = { 0 };
	unsigned action = choose_below(script->choices, 8);
	size_t len = choose(script->choices, uint16_t);
	int *peer = script->model == TAP ? &script->peer : script->socket;

	if (script->model == NIC && (*peer < 0 || action == 0)) {
		close_fd(peer);
		*peer = driver_plug_wire(script->driver);
	} else if (action == 1) {
		close_fd(peer);
	} else if (action < 5) {
		send(*peer, frame, len, MSG_NOSIGNAL);
	} else {
		must(recv(*peer, frame, sizeof(frame), MSG_TRUNC) <= GUEST_NET_FRAME_MAX ||
		     script->model == TAP);
	}
	virtio_pause(script->driver->device, !choose_mostly(script->choices, true));
}

static step_fn *const vsock_steps[] = { offer_packets, offer_room, use_socket, use_line };
static step_fn *const disk_steps[] = { offer_disk_request, offer_disk_request, offer_disk_request,
				       offer_discard };
static step_fn *const balloon_steps[] = { offer_report, offer_report, offer_numbers,
					  offer_numbers };
static step_fn *const nic_steps[] = { use_wire, use_wire, offer_frames, offer_room };
static step_fn *const entropy_steps[] = { offer_room, offer_room, offer_any_chain, turn_loop };

static step_fn *const *const steps_of[MODELS] = {
	[VSOCK] = vsock_steps,
	[DIALING_VSOCK] = vsock_steps,
	[SCRATCH_DISK] = disk_steps,
	[READ_ONLY_DISK] = disk_steps,
	[DRIVE] = disk_steps,
	[BALLOON] = balloon_steps,
	[FULL_BALLOON] = balloon_steps,
	[NIC] = nic_steps,
	[TAP] = nic_steps,
	[ENTROPY] = entropy_steps,
};

void take_own_step(struct script *script, unsigned choice)
{
	steps_of[script->model][choice % ARRAY_LEN(vsock_steps)](script);
}
