#include "tests/unit/blk_guest.h"

#include <string.h>

#define SEGMENT_BYTES KiB(16)
#define STATUS_AT sizeof(struct virtio_blk_outhdr)
#define DATA_AT 32

static void start(struct blk_guest *guest, struct virtio_device *device)
{
	struct driver *driver = guest->driver;

	driver_start(driver, device);
	for (struct blk_slot *slot = guest->slot; slot < guest->slot + BLK_SLOTS; slot++) {
		slot->addr = driver_alloc(driver, DATA_AT + BLK_SLOT_BYTES);
		slot->status = driver_view(driver, slot->addr + STATUS_AT, 1);
		slot->data = driver_view(driver, slot->addr + DATA_AT, BLK_SLOT_BYTES);
	}
}

struct blk_guest *blk_guest_new(int base_fd, int top_fd, uint64_t blocks)
{
	struct blk_guest *guest = NEW(struct blk_guest);
	struct driver *driver = driver_new(VIRTQ_SIZE_MAX);
	struct loop *loop = driver->host.loop;
	struct error err;

	*guest = (struct blk_guest){ .driver = driver, .base_fd = base_fd, .top_fd = top_fd };
	guest->disk = top_fd < 0 ? disk_new_read_only(loop, base_fd, &err)
				 : disk_new(loop, base_fd, NULL, top_fd, blocks * DISK_BLOCK, &err);
	must(guest->disk);
	start(guest, blk_new(&driver->host, guest->disk, &err));
	return guest;
}

struct blk_guest *blk_guest_new_drive(int fd, const struct vmm_drive *drive)
{
	struct blk_guest *guest = NEW(struct blk_guest);
	struct error err;

	guest->driver = driver_new(VIRTQ_SIZE_MAX);
	guest->base_fd = fd;
	start(guest, blk_new_drive(&guest->driver->host, fd, drive, &err));
	return guest;
}

void blk_guest_free(struct blk_guest *guest)
{
	driver_free(guest->driver);
	free(guest);
}

void blk_guest_submit(struct blk_guest *guest, struct blk_slot *slot, uint32_t type,
		      uint64_t sector, size_t len)
{
	struct virtio_blk_outhdr header = { .type = type, .sector = sector };
	struct buffer parts[SPAN_PIECES_MAX] = { { slot->addr, sizeof(header), false } };
	bool has_data_for_device = type == VIRTIO_BLK_T_OUT || type == VIRTIO_BLK_T_DISCARD;
	size_t count = 1;

	must(!slot->in_flight && len <= BLK_SLOT_BYTES);
	memcpy(driver_view(guest->driver, slot->addr, sizeof(header)), &header, sizeof(header));
	for (size_t at = 0; at < len; at += SEGMENT_BYTES)
		parts[count++] = (struct buffer){ slot->addr + DATA_AT + at,
						  (uint32_t)MIN(len - at, SEGMENT_BYTES),
						  !has_data_for_device };
	parts[count++] = (struct buffer){ slot->addr + STATUS_AT, 1, true };

	*slot->status = UINT8_MAX;
	slot->in_flight = true;
	slot->head = ring_add(guest->driver->ring, parts, count);
	driver_kick(guest->driver, 0);
}

static void take_completions(struct blk_guest *guest)
{
	for (struct vring_used_elem used; ring_take(guest->driver->ring, &used);)
		for (struct blk_slot *slot = guest->slot; slot < guest->slot + BLK_SLOTS; slot++)
			if (slot->in_flight && slot->head == used.id) {
				slot->in_flight = false;
				slot->used_len = used.len;
			}
}

void blk_guest_wait(struct blk_guest *guest)
{
	struct driver *driver = guest->driver;

	while (driver->ring->free_count < VIRTQ_SIZE_MAX && !*driver_ending(driver))
		if (driver_take_interrupt(driver))
			take_completions(guest);
		else
			driver_wait(driver);
}
