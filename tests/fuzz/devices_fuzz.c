/*
 * Registers, queues and every virtio device. The input picks a device and is then a script for its
 * driver, and for the host's ends of connections and wires. Most steps are nearly right, to get
 * far.
 */
#include <sys/socket.h>

#include "tests/fuzz/devices/own_steps.h"
#include "tests/unit/vsock_guest.h"
#include "vmm/virtio/balloon.h"
#include "vmm/virtio/blk.h"
#include "vmm/virtio/entropy.h"
#include "vmm/virtio/net.h"

#define BASE_BLOCKS 4
#define STEPS_MAX 200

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

/* Steps that suit any device. */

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

static step_fn *const any_steps[] = { turn_loop,	 turn_loop,	   turn_loop,
				      access_register,	 scribble_on_ring, offer_any_chain,
				      repeat_last_chain, move_to_clone,	   set_device_up,
				      change_limits };

/* More often than not, it is one of the model's own. */
static void take_step(struct script *script)
{
	unsigned choice = choose_below(script->choices, 2 * ARRAY_LEN(any_steps) + 2);

	if (choice < ARRAY_LEN(any_steps))
		any_steps[choice](script);
	else
		take_own_step(script, choice);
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
