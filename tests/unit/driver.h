/*
 * Plays the guest to one virtio device, with no KVM: RAM, a loop, and a driver after Linux's
 * virtio_mmio.c and virtio_ring.c. Like those it kicks only when the device has asked for that, so
 * a device that forgets to ask is left waiting. Everything is public, for tests that break the
 * rules.
 */
#pragma once

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_ring.h>

#include "tests/unit/support.h"
#include "vmm/mem_delta.h"
#include "vmm/virtio/mmio.h"

/* Buffers lie below the hole, and rings above it. */
#define DRIVER_HOLE_START MiB(16)
#define DRIVER_HOLE_END GiB(4)
#define DRIVER_RAM_END (DRIVER_HOLE_END + KiB(64))

#define DRIVER_FEATURES (BIT(VIRTIO_F_VERSION_1) | BIT(VIRTIO_RING_F_EVENT_IDX))

struct buffer {
	uint64_t addr;
	uint32_t len;
	bool writable;
};

/* The driver's side of a queue. */
struct ring {
	struct vring vring;
	struct virtq_state settings; /* what the device is told */
	uint16_t last_used, avail_at_last_kick;
	uint16_t first_free, free_count;
	uint16_t next[VIRTQ_SIZE_MAX];	    /* of each descriptor, in its chain or the free list */
	uint16_t chain_len[VIRTQ_SIZE_MAX]; /* by head; 0 unless the device has it */
};

struct driver {
	struct guest_mem mem;
	struct mem_delta delta;
	struct virtio_host host;
	struct virtio_device *device; /* set by the test, and freed with the driver */
	uint64_t features;
	uint64_t allocated;
	struct ring ring[VIRTIO_QUEUES_MAX];
	struct vmm_report report;
};

/* Each ring starts empty, with `queue_size` descriptors. */
struct driver *driver_new(uint16_t queue_size);
void driver_free(struct driver *driver);
DEFINE_SCOPED(driver, driver_free);

/* Guest memory. */

uint64_t driver_alloc(struct driver *driver, size_t len);
void *driver_view(const struct driver *driver, uint64_t addr, size_t len);

/* Registers. */

uint32_t driver_read(struct driver *driver, uint64_t offset);
void driver_write(struct driver *driver, uint64_t offset, uint32_t value);

/* The steps of driver_start(), in order. The first is false if the device refuses the features. */
bool driver_negotiate(struct driver *driver, uint64_t features);
void driver_describe_queues(struct driver *driver);
void driver_go(struct driver *driver);

/* Takes `device`, and brings it to life with DRIVER_FEATURES. */
void driver_start(struct driver *driver, struct virtio_device *device);

/* Resets the device, and starts each ring afresh. */
void driver_reset(struct driver *driver);

/* That, and then brings the device to life with `features`. */
void driver_restart(struct driver *driver, uint64_t features);

/* The causes of the interrupts that have come since this was last asked. Acknowledges them. */
uint32_t driver_take_causes(struct driver *driver);

/* The same, and says whether a queue was among them. */
bool driver_take_interrupt(struct driver *driver);

/* Queues. */

/* Writes a chain of descriptors, which the device cannot see yet, and returns its head. */
uint16_t ring_write_chain(struct ring *ring, const struct buffer *buffers, size_t count);
void ring_publish(struct ring *ring, uint16_t head);

/* Both of those. */
uint16_t ring_add(struct ring *ring, const struct buffer *buffers, size_t count);

/* Whether EVENT_IDX asks for a kick for what was added since this was last asked. */
bool ring_needs_kick(struct ring *ring);

/* Takes back the next chain that the device has used, and asks for an interrupt for the next. */
bool ring_take(struct ring *ring, struct vring_used_elem *used);

void driver_kick(struct driver *driver, unsigned queue);

/* The VM. */

/* Turns the loop until it has nothing to do. A disk may still be at work. */
void driver_run(struct driver *driver);

/* Turns the loop once, waiting for that if need be. */
void driver_wait(struct driver *driver);

/* Why the VM has ended, or "". The rest is then in `driver->report`. */
const char *driver_ending(struct driver *driver);

/* A balloon like the stock machine's. */
struct virtio_device *driver_stock_balloon(struct driver *driver);

/* Gives a NIC a new wire, and returns the other end, which does not block. */
int driver_plug_wire(struct driver *driver);

/* Settles the device and saves it to a new file. */
int driver_save(struct driver *driver);

/* Loads `driver->device`, which must be new, from the file `fd`. */
bool driver_load(struct driver *driver, int fd, struct error *err);

/* A copy of RAM and of all that the driver knows. It has no device yet. */
struct driver *driver_clone(const struct driver *original);
