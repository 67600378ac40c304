/*
 * What all virtio devices share: their life, their queues and their interrupt.
 *
 * Two kinds of thread meet here. vCPUs set a device up through its registers (mmio.h). At DRIVER_OK
 * the settings freeze and the device goes `live`; from then on the queues belong to the loop's
 * thread, which touches them and their buffers only within `work` and `settle`. A reset takes them
 * back between two such calls, so the driver may free its memory as soon as its write returns.
 */
#pragma once

#include <stdatomic.h>

#include "vmm/ending.h"
#include "vmm/state.h"
#include "vmm/virtio/queue.h"
#include "vmm/virtio/throttle.h"

#define VIRTIO_QUEUES_MAX 4
#define VIRTIO_THROTTLES_MAX 2

/* How many requests a device takes from a queue before it lets others have the loop. */
#define VIRTIO_WORK_BUDGET VIRTQ_SIZE_MAX

/* What a device needs of the VM around it. */
struct virtio_host {
	const struct guest_mem *mem;
	struct loop *loop;
	struct ending *ending;
};

struct virtio_device;

struct virtio_kind {
	const char *name;
	uint32_t id;
	unsigned queue_count;
	unsigned throttle_count; /* for the `limit` of a vmm_device, then its `receive_limit` */

	/* How many queues the driver's features call for. Optional: else all. */
	unsigned (*queues_in_use)(const struct virtio_device *device);

	/* Does what can be done, if the device is live. True if it ran out of budget. */
	bool (*work)(struct virtio_device *device);

	/* Takes a word, on a vCPU's thread that holds `registers_lock`. Optional. */
	void (*write_config)(struct virtio_device *device, uint64_t offset, uint32_t value);

	/* Forgets the last driver, on the loop's thread and before any more `work`. Optional. */
	void (*reset)(struct virtio_device *device);

	/* Saves or loads what the device knows beyond its queues. Optional. */
	bool (*transfer)(struct virtio_device *device, struct state *state, struct error *err);

	/* Completes the requests that it has taken. Optional. */
	void (*settle)(struct virtio_device *device);

	/* Frees what surrounds `device`. */
	void (*free)(struct virtio_device *device);
};

struct virtio_registers {
	uint64_t driver_features;
	uint32_t status;
	uint32_t device_features_word, driver_features_word;
	uint32_t queue_index;
};

/* Embedded in each device. */
struct virtio_device {
	const struct virtio_kind *kind;
	struct virtio_host host;
	uint64_t features;
	const void *config; /* changed only under `registers_lock` */
	size_t config_len;
	uint32_t config_generation;

	struct watch kick; /* one bell for all queues */
	int irq_fd;
	atomic_uint interrupt_status;
	atomic_bool live;
	bool is_paused;

	pthread_mutex_t queues_lock; /* between the loop and a reset; taken before the next */
	bool owes_reset;

	pthread_mutex_t registers_lock; /* among vCPUs, and for a change of `config` */
	struct virtio_registers registers;
	bool frozen;
	struct virtq queue[VIRTIO_QUEUES_MAX];

	struct throttle throttle[VIRTIO_THROTTLES_MAX];
	struct vmm_traffic traffic;
};

/* The device adds its own features and config afterwards. Call virtio_free() on failure too. */
bool virtio_init(struct virtio_device *device, const struct virtio_kind *kind,
		 const struct virtio_host *host, struct error *err);
void virtio_free(struct virtio_device *device);

/* Freezes the settings and, if they are sound, makes the device live. */
void virtio_activate(struct virtio_device *device);

/* Returns it to where it was before any driver came. The caller holds neither lock. */
void virtio_reset(struct virtio_device *device);

/* Whether the driver has taken a `feature`. */
bool virtio_agreed(const struct virtio_device *device, unsigned feature);

/* Sets the rate limits, of which there are none at first. The first call comes before the jail. */
bool virtio_limit(struct virtio_device *device, const struct vmm_device *limits, struct error *err);

/* A paused device does no `work`. */
void virtio_pause(struct virtio_device *device, bool is_paused);

/* Runs the device's `work`, then interrupts the driver if it wants that. For the loop's thread. */
void virtio_serve(struct virtio_device *device);

/* Sets a `field` of the config, and interrupts the driver if that is news. */
void virtio_change_config(struct virtio_device *device, void *field, const void *value, size_t len);

/* Counts a request or a frame, on its way out of the guest or into it. */
void virtio_count(struct virtio_device *device, bool is_out, size_t bytes);

/* The driver broke a rule. Stops the device, and ends the VM, which is of no use without it. */
void virtio_fault(struct virtio_device *device, const char *fault);

/* With the vCPUs paused: leaves guest memory at rest until the loop's next turn. */
void virtio_settle(struct virtio_device *device);

/* For a settled device, or a new one whose guest memory is in place. */
bool virtio_transfer(struct virtio_device *device, struct state *state, struct error *err);
