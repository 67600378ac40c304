/*
 * Registers, queues and every virtio device. The input picks a device and is then a script for its
 * driver, and for the host's ends of connections and wires. Most steps are nearly right, to get
 * far.
 */
#include <linux/virtio_blk.h>
#include <sys/socket.h>

#include "common/guest_net.h"
#include "common/unix.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/vsock_guest.h"
#include "vmm/virtio/balloon.h"
#include "vmm/virtio/blk.h"
#include "vmm/virtio/entropy.h"
#include "vmm/virtio/net.h"

#define BASE_BLOCKS 4
#define DISK_BLOCKS 140 /* more than one request may ask for */
#define SOCKETS 4
#define STEPS_MAX 200
#define TURNS_PER_STEP 3 /* rings that overlap can keep a device busy for ever */
#define HEADERS_BYTES KiB(16)
#define DATA_ADDR MiB(1)

enum model {
	VSOCK,
	SCRATCH_DISK,
	READ_ONLY_DISK,
	BALLOON,
	NIC,
	DIALING_VSOCK,
	DRIVE,
	FULL_BALLOON,
	TAP,
	ENTROPY,
	MODELS
};

struct script {
	struct choices *choices;
	enum model model;
	struct driver *driver;
	uint64_t header_count;
	int socket[SOCKETS];
	int peer; /* of a TAP, or of a vsock's line */
	uint32_t host_port[SOCKETS], calls;
};

static struct virtio_device *new_tap(struct script *script, struct error *err)
{
	int end[2];

	must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, end) == 0);
	script->peer = end[1];
	return net_new_tap(&script->driver->host, end[0], &(struct vmm_tap){ .mtu = 1500 }, err);
}

static struct virtio_device *new_described(struct script *script)
{
	static const char sectors[BASE_BLOCKS * DISK_BLOCK + DISK_SECTOR] = "drive";
	const struct virtio_host *host = &script->driver->host;
	struct error err;

	close_fd(&script->peer);
	switch (script->model) {
	case DIALING_VSOCK:
		return vsock_new_with_line(host, VSOCK_GUEST_CID, socket_pair(&script->peer), &err);
	case DRIVE:
		return blk_new_drive(host, file_with(sectors, sizeof(sectors)),
				     &(struct vmm_drive){ .has_cache = true }, &err);
	case FULL_BALLOON:
		return balloon_new(host, &script->driver->delta,
				   &(struct vmm_balloon){ 1, true, true, 1000 }, &err);
	case TAP:
		return new_tap(script, &err);
	default:
		return entropy_new(host, &err);
	}
}

static struct virtio_device *new_device(struct script *script)
{
	enum model model = script->model;
	struct driver *driver = script->driver;
	const struct virtio_host *host = &driver->host;
	static const char base[BASE_BLOCKS * DISK_BLOCK] = "base";
	struct error err;

	if (model >= DIALING_VSOCK)
		return new_described(script);
	if (model == VSOCK)
		return vsock_new(host, &err);
	if (model == BALLOON)
		return driver_stock_balloon(driver);
	if (model == NIC)
		return net_new(host, &err);

	int base_fd = file_with(base, sizeof(base));
	struct disk *disk = model == READ_ONLY_DISK
				    ? disk_new_read_only(host->loop, base_fd, &err)
				    : disk_new(host->loop, base_fd, NULL, file_with(NULL, 0),
					       DISK_BLOCKS * DISK_BLOCK, &err);

	must(disk);
	return blk_new(host, disk, &err);
}

static unsigned choose_queue(struct script *script)
{
	return choose_below(script->choices, script->driver->device->kind->queue_count);
}

/* Descriptors are used in a circle, whether or not the device has given them back. */
static void offer(struct script *script, unsigned queue, const struct buffer *buffers, size_t count)
{
	struct ring *ring = &script->driver->ring[queue];

	ring->free_count = (uint16_t)ring->vring.num;
	ring_add(ring, buffers, MIN(count, ring->free_count));
	driver_write(script->driver, VIRTIO_MMIO_QUEUE_NOTIFY, queue);
}

static struct buffer place_header(struct script *script, const void *header, size_t len)
{
	uint64_t addr = script->header_count++ * 64 % HEADERS_BYTES;

	memcpy(driver_view(script->driver, addr, len), header, len);
	return (struct buffer){ addr, (uint32_t)choose_mostly(script->choices, len), false };
}

static struct buffer choose_data(struct script *script, uint64_t len, bool writable)
{
	return (struct buffer){ choose_mostly(script->choices, DATA_ADDR),
				(uint32_t)choose_mostly(script->choices, len), writable };
}

/* Steps that suit any device. */

static void turn_loop(struct script *script)
{
	for (int i = 0; i < TURNS_PER_STEP && loop_turn(script->driver->host.loop, 0);)
		i++;
}

static void access_register(struct script *script)
{
	struct choices *choices = script->choices;
	uint64_t offset = choose_below(choices, 96) * sizeof(uint32_t);
	size_t len = choose_mostly(choices, sizeof(uint32_t)) % 9;
	uint64_t value = choose(choices, uint32_t);

	offset = choose_mostly(choices, offset) % VIRTIO_MMIO_BYTES;
	if (choose_below(choices, 2))
		virtio_mmio_write(script->driver->device, offset, &value, len);
	else
		virtio_mmio_read(script->driver->device, offset, &value, len);
}

static void scribble_on_ring(struct script *script)
{
	const struct virtq_state *ring = &script->driver->ring[choose_queue(script)].settings;
	const uint64_t parts[] = { ring->desc_addr, ring->avail_addr, ring->used_addr };
	uint64_t addr = parts[choose_below(script->choices, ARRAY_LEN(parts))];

	addr += choose(script->choices, uint8_t) * sizeof(uint16_t);
	choose_bytes(script->choices, driver_view(script->driver, addr, 2), 2);
}

static void offer_any_chain(struct script *script)
{
	static const uint64_t places[] = { 0, DATA_ADDR, DRIVER_HOLE_START - 64, DRIVER_HOLE_END,
					   DRIVER_RAM_END - 64 };
	struct buffer buffers[2 * SPAN_PIECES_MAX + 1];
	size_t count = 1 + choose_below(script->choices, ARRAY_LEN(buffers));
	size_t readable = choose_below(script->choices, count + 1);
	uint64_t addr = places[choose_below(script->choices, ARRAY_LEN(places))];
	uint32_t len = choose(script->choices, uint16_t);

	for (size_t i = 0; i < count; i++)
		buffers[i] = (struct buffer){ addr, len, i >= readable };
	offer(script, choose_queue(script), buffers, count);
}

static void repeat_last_chain(struct script *script)
{
	struct ring *ring = &script->driver->ring[choose_queue(script)];
	const struct vring_avail *avail = ring->vring.avail;
	uint16_t head = avail->ring[(uint16_t)(avail->idx - 1) % ring->vring.num];

	for (unsigned count = 1 + choose_below(script->choices, ring->vring.num); count > 0;
	     count--)
		ring_publish(ring, head);
	driver_write(script->driver, VIRTIO_MMIO_QUEUE_NOTIFY, 0);
}

static void set_device_up(struct script *script)
{
	struct choices *choices = script->choices;
	struct driver *driver = script->driver;
	uint64_t declined = choose_below(choices, 4) == 1 ? choose(choices, uint32_t) : 0;

	driver_reset(driver);
	driver_negotiate(driver, choose_mostly(choices, driver->device->features & ~declined));

	struct virtq_state *settings = &driver->ring[0].settings, sound = *settings;

	settings->size = (uint32_t)choose_mostly(choices, sound.size);
	settings->used_addr = choose_mostly(choices, sound.used_addr);
	driver_describe_queues(driver);
	*settings = sound;
	if (choose_mostly(choices, true))
		driver_go(driver);
}

static void change_limits(struct script *script)
{
	struct vmm_device limits = { 0 };
	struct error err;

	if (choose_below(script->choices, 2))
		limits.limit = limits.receive_limit = choose(script->choices, struct vmm_limit);
	must(virtio_limit(script->driver->device, &limits, &err));
}

/* Whatever the driver has done, what the device saves must load. */
static void move_to_clone(struct script *script)
{
	scoped(driver) *original = script->driver;
	scoped_fd int saved = driver_save(original);
	struct error err;

	script->driver = driver_clone(original);
	script->driver->device = new_device(script);
	must(driver_load(script->driver, saved, &err));
}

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

typedef void step_fn(struct script *script);

static step_fn *const any_steps[] = { turn_loop,	 turn_loop,	   turn_loop,
				      access_register,	 scribble_on_ring, offer_any_chain,
				      repeat_last_chain, move_to_clone,	   set_device_up,
				      change_limits };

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

/* Each model has four steps of its own, and takes one of them more often than not. */
static void take_step(struct script *script)
{
	unsigned choice = choose_below(script->choices, 2 * ARRAY_LEN(any_steps) + 2);

	if (choice < ARRAY_LEN(any_steps))
		any_steps[choice](script);
	else
		steps_of[script->model][choice % ARRAY_LEN(vsock_steps)](script);
}

static void set_up(struct script *script)
{
	script->driver = driver_new(VIRTQ_SIZE_MAX >> choose_below(script->choices, 9));
	script->driver->device = new_device(script);
	driver_alloc(script->driver, HEADERS_BYTES);
	set_device_up(script);
}

/* A ring takes long to set up, and finishes its work at moments that differ from run to run. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	forbid_io_uring();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct choices *choices = &(struct choices){ data, len };
	struct script script = { choices, choose_below(choices, MODELS),
				 .socket = { -1, -1, -1, -1 }, .peer = -1 };

	set_up(&script);
	for (int i = 0; i < STEPS_MAX && choices->len > 0; i++)
		take_step(&script);
	turn_loop(&script);
	virtio_settle(script.driver->device);

	/* A guest can end its VM, but never make that look like the host's fault. */
	must(!*driver_ending(script.driver) || script.driver->report.end == VMM_END_GUEST);

	driver_free(script.driver);
	close_fd(&script.peer);
	for (size_t i = 0; i < SOCKETS; i++)
		close_fd(&script.socket[i]);
	return 0;
}
