/* A guest with one disk, and a driver after Linux's virtio_blk.c. */
#pragma once

#include <linux/virtio_blk.h>

#include "tests/unit/driver.h"
#include "vmm/virtio/blk.h"

#define SECTORS_PER_BLOCK (DISK_BLOCK / 512)
#define BLK_SLOTS 20
#define BLK_SLOT_BYTES KiB(520) /* a little more than the device takes at once */

/* Room for one request at a time. */
struct blk_slot {
	uint64_t addr;
	uint8_t *data, *status;
	bool in_flight;
	uint16_t head;
	uint32_t used_len;
};

struct blk_guest {
	struct driver *driver;
	struct disk *disk;
	int base_fd, top_fd; /* the disk's */
	struct blk_slot slot[BLK_SLOTS];
};

/* Takes the descriptors. With a `top_fd` of -1 the disk is read-only, and `blocks` is not used. */
struct blk_guest *blk_guest_new(int base_fd, int top_fd, uint64_t blocks);

/* One with a drive, whose descriptor becomes `base_fd`. */
struct blk_guest *blk_guest_new_drive(int fd, const struct vmm_drive *drive);

void blk_guest_free(struct blk_guest *guest);
DEFINE_SCOPED(blk_guest, blk_guest_free);

/* Queues a request for `len` bytes of the slot's data, and kicks. */
void blk_guest_submit(struct blk_guest *guest, struct blk_slot *slot, uint32_t type,
		      uint64_t sector, size_t len);

/* Runs until no request is in flight, or the VM has ended. */
void blk_guest_wait(struct blk_guest *guest);
