#include "tests/unit/driver.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "vmm/virtio/balloon.h"
#include "vmm/virtio/net.h"

#define RING_BYTES KiB(16)
#define TURNS_MAX 100000 /* more than this without rest is a device that spins */

#define STATUS_FOUND (VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER)
#define STATUS_AGREED (STATUS_FOUND | VIRTIO_CONFIG_S_FEATURES_OK)

static void ring_init(struct driver *driver, unsigned index, uint16_t size)
{
	struct ring *ring = &driver->ring[index];
	uint64_t addr = DRIVER_HOLE_END + index * RING_BYTES;
	char *start = driver_view(driver, addr, RING_BYTES);

	*ring = (struct ring){ 0 };
	vring_init(&ring->vring, size, start, GUEST_PAGE);
	ring->settings = (struct virtq_state){
		.desc_addr = addr,
		.avail_addr = addr + (uint64_t)((char *)ring->vring.avail - start),
		.used_addr = addr + (uint64_t)((char *)ring->vring.used - start),
		.size = size,
		.ready = 1,
	};
	ring->free_count = size;
	for (uint16_t i = 0; i < size; i++)
		ring->next[i] = (uint16_t)((i + 1) % size);
}

struct driver *driver_new(uint16_t queue_size)
{
	struct driver *driver = NEW(struct driver);
	struct error err;

	must(guest_mem_init(&driver->mem, DRIVER_HOLE_START + DRIVER_RAM_END - DRIVER_HOLE_END,
			    GUEST_ADDR(DRIVER_HOLE_START), GUEST_ADDR(DRIVER_HOLE_END), &err));
	driver->host.mem = &driver->mem;
	driver->host.loop = loop_new(&err);
	must(driver->host.loop);
	driver->host.ending = ending_new(driver->host.loop, &err);
	must(driver->host.ending);
	for (unsigned i = 0; i < VIRTIO_QUEUES_MAX; i++)
		ring_init(driver, i, queue_size);
	driver->delta = mem_delta_new(&driver->mem);
	return driver;
}

void driver_free(struct driver *driver)
{
	if (driver->device)
		virtio_free(driver->device);
	ending_free(driver->host.ending);
	loop_free(driver->host.loop);
	mem_delta_release(&driver->delta);
	guest_mem_release(&driver->mem);
	free(driver);
}

uint64_t driver_alloc(struct driver *driver, size_t len)
{
	uint64_t addr = driver->allocated;

	driver->allocated += ALIGN_UP(len, sizeof(uint64_t));
	must(driver->allocated <= DRIVER_HOLE_START);
	return addr;
}

void *driver_view(const struct driver *driver, uint64_t addr, size_t len)
{
	void *view = guest_mem_view(&driver->mem, GUEST_ADDR(addr), len);

	must(view);
	return view;
}

uint32_t driver_read(struct driver *driver, uint64_t offset)
{
	uint32_t value;

	virtio_mmio_read(driver->device, offset, &value, sizeof(value));
	return value;
}

void driver_write(struct driver *driver, uint64_t offset, uint32_t value)
{
	virtio_mmio_write(driver->device, offset, &value, sizeof(value));
}

bool driver_negotiate(struct driver *driver, uint64_t features)
{
	driver->features = features;
	driver_write(driver, VIRTIO_MMIO_STATUS, 0);
	driver_write(driver, VIRTIO_MMIO_STATUS, STATUS_FOUND);
	for (uint32_t word = 0; word < 2; word++) {
		driver_write(driver, VIRTIO_MMIO_DRIVER_FEATURES_SEL, word);
		driver_write(driver, VIRTIO_MMIO_DRIVER_FEATURES,
			     (uint32_t)(features >> 32 * word));
	}
	driver_write(driver, VIRTIO_MMIO_STATUS, STATUS_AGREED);
	return driver_read(driver, VIRTIO_MMIO_STATUS) == STATUS_AGREED;
}

static void write_address(struct driver *driver, uint64_t offset, uint64_t addr)
{
	driver_write(driver, offset, (uint32_t)addr);
	driver_write(driver, offset + sizeof(uint32_t), (uint32_t)(addr >> 32));
}

void driver_describe_queues(struct driver *driver)
{
	for (unsigned i = 0; i < driver->device->kind->queue_count; i++) {
		const struct virtq_state *settings = &driver->ring[i].settings;

		driver_write(driver, VIRTIO_MMIO_QUEUE_SEL, i);
		driver_write(driver, VIRTIO_MMIO_QUEUE_NUM, settings->size);
		write_address(driver, VIRTIO_MMIO_QUEUE_DESC_LOW, settings->desc_addr);
		write_address(driver, VIRTIO_MMIO_QUEUE_AVAIL_LOW, settings->avail_addr);
		write_address(driver, VIRTIO_MMIO_QUEUE_USED_LOW, settings->used_addr);
		driver_write(driver, VIRTIO_MMIO_QUEUE_READY, settings->ready);
	}
}

void driver_go(struct driver *driver)
{
	driver_write(driver, VIRTIO_MMIO_STATUS, STATUS_AGREED | VIRTIO_CONFIG_S_DRIVER_OK);
}

void driver_start(struct driver *driver, struct virtio_device *device)
{
	driver->device = device;
	must(device && driver_negotiate(driver, DRIVER_FEATURES));
	driver_describe_queues(driver);
	driver_go(driver);
	driver_run(driver);
	must(device->live);
}

void driver_reset(struct driver *driver)
{
	driver_write(driver, VIRTIO_MMIO_STATUS, 0);
	memset(driver->mem.region[1].host, 0, driver->mem.region[1].len);
	for (unsigned i = 0; i < VIRTIO_QUEUES_MAX; i++)
		ring_init(driver, i, (uint16_t)driver->ring[i].vring.num);
}

void driver_restart(struct driver *driver, uint64_t features)
{
	driver_reset(driver);
	must(driver_negotiate(driver, features));
	driver_describe_queues(driver);
	driver_go(driver);
	driver_run(driver);
	must(driver->device->live);
}

uint32_t driver_take_causes(struct driver *driver)
{
	eventfd_t edges;

	if (eventfd_read(driver->device->irq_fd, &edges) < 0)
		return 0;

	uint32_t status = driver_read(driver, VIRTIO_MMIO_INTERRUPT_STATUS);

	driver_write(driver, VIRTIO_MMIO_INTERRUPT_ACK, status);
	return status;
}

bool driver_take_interrupt(struct driver *driver)
{
	return driver_take_causes(driver) & VIRTIO_MMIO_INT_VRING;
}

uint16_t ring_write_chain(struct ring *ring, const struct buffer *buffers, size_t count)
{
	uint16_t head = ring->first_free;

	must(count > 0 && count <= ring->free_count);
	for (size_t i = 0; i < count; i++) {
		uint16_t index = ring->first_free;

		ring->first_free = ring->next[index];
		ring->vring.desc[index] = (struct vring_desc){
			.addr = buffers[i].addr,
			.len = buffers[i].len,
			.flags = (buffers[i].writable ? VRING_DESC_F_WRITE : 0) |
				 (i + 1 < count ? VRING_DESC_F_NEXT : 0),
			.next = ring->next[index],
		};
	}
	ring->free_count -= (uint16_t)count;
	ring->chain_len[head] = (uint16_t)count;
	return head;
}

void ring_publish(struct ring *ring, uint16_t head)
{
	struct vring_avail *avail = ring->vring.avail;

	avail->ring[avail->idx % ring->vring.num] = head;
	__atomic_fetch_add(&avail->idx, 1, __ATOMIC_SEQ_CST);
}

uint16_t ring_add(struct ring *ring, const struct buffer *buffers, size_t count)
{
	uint16_t head = ring_write_chain(ring, buffers, count);

	ring_publish(ring, head);
	return head;
}

bool ring_needs_kick(struct ring *ring)
{
	uint16_t *event = (void *)&ring->vring.used->ring[ring->vring.num];
	uint16_t before = ring->avail_at_last_kick;

	ring->avail_at_last_kick = ring->vring.avail->idx;
	return vring_need_event(__atomic_load_n(event, __ATOMIC_SEQ_CST), ring->avail_at_last_kick,
				before);
}

bool ring_take(struct ring *ring, struct vring_used_elem *used)
{
	struct vring *vring = &ring->vring;

	if (ring->last_used == __atomic_load_n(&vring->used->idx, __ATOMIC_SEQ_CST))
		return false;
	*used = vring->used->ring[ring->last_used++ % vring->num];
	__atomic_store_n(&vring_used_event(vring), ring->last_used, __ATOMIC_SEQ_CST);
	must(used->id < vring->num && ring->chain_len[used->id] > 0);

	uint16_t head = (uint16_t)used->id, tail = head;

	for (ring->free_count++; --ring->chain_len[head] > 0; ring->free_count++)
		tail = ring->next[tail];
	ring->next[tail] = ring->first_free;
	ring->first_free = head;
	return true;
}

void driver_kick(struct driver *driver, unsigned queue)
{
	if (!(driver->features & BIT(VIRTIO_RING_F_EVENT_IDX)) ||
	    ring_needs_kick(&driver->ring[queue]))
		driver_write(driver, VIRTIO_MMIO_QUEUE_NOTIFY, queue);
}

void driver_run(struct driver *driver)
{
	for (unsigned turns = 0; loop_turn(driver->host.loop, 0); turns++)
		must(turns < TURNS_MAX);
}

void driver_wait(struct driver *driver)
{
	must(loop_turn(driver->host.loop, now_ms() + PATIENCE));
}

const char *driver_ending(struct driver *driver)
{
	ending_report(driver->host.ending, &driver->report);
	return driver->report.message;
}

struct virtio_device *driver_stock_balloon(struct driver *driver)
{
	struct error err;

	return balloon_new(&driver->host, &driver->delta,
			   &(struct vmm_balloon){ .reports_free_pages = true }, &err);
}

int driver_plug_wire(struct driver *driver)
{
	struct error err;
	int end[2];

	must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, end) == 0 &&
	     net_plug(driver->device, end[0], &err));
	io_set_nonblocking(end[1]);
	return end[1];
}

int driver_save(struct driver *driver)
{
	scoped_state state = { 0 };
	int fd = file_with(NULL, 0);
	struct error err;

	virtio_settle(driver->device);
	state_begin_save(&state);
	must(virtio_transfer(driver->device, &state, &err) && state_end_save(&state, fd, &err));
	return fd;
}

bool driver_load(struct driver *driver, int fd, struct error *err)
{
	scoped_state state = { 0 };

	return state_begin_load(&state, fd, err) && virtio_transfer(driver->device, &state, err) &&
	       state_end_load(&state, err);
}

struct driver *driver_clone(const struct driver *original)
{
	struct driver *clone = driver_new((uint16_t)original->ring[0].vring.num);

	memcpy(clone->mem.host, original->mem.host, original->allocated);
	memcpy(clone->mem.region[1].host, original->mem.region[1].host, clone->mem.region[1].len);
	clone->allocated = original->allocated;
	clone->features = original->features;
	for (unsigned i = 0; i < VIRTIO_QUEUES_MAX; i++) {
		struct vring own = clone->ring[i].vring;

		clone->ring[i] = original->ring[i];
		clone->ring[i].vring = own;
	}
	return clone;
}
