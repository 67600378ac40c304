#include "vmm/virtio/entropy.h"

#include <linux/virtio_ids.h>

static bool take_request(struct virtio_device *device)
{
	uint8_t bytes[ENTROPY_REQUEST_BYTES];
	struct virtq_chain chain;

	if (device->throttle->is_waiting || !virtq_pop(device->queue, &chain))
		return false;

	size_t len = MIN(chain.writable.len, sizeof(bytes));

	random_fill(bytes, len);
	span_write(&chain.writable, bytes, len);
	virtq_push(device->queue, chain.head, len);
	virtio_count(device, false, len);
	throttle_charge(device->throttle, (uint32_t)len);
	return true;
}

static bool work(struct virtio_device *device)
{
	unsigned budget = VIRTIO_WORK_BUDGET;

	while (budget > 0 && take_request(device))
		budget--;
	return budget == 0;
}

static void entropy_free(struct virtio_device *device)
{
	free(device);
}

static const struct virtio_kind entropy_kind = {
	.name = "entropy",
	.id = VIRTIO_ID_RNG,
	.queue_count = 1,
	.throttle_count = 1,
	.work = work,
	.free = entropy_free,
};

struct virtio_device *entropy_new(const struct virtio_host *host, struct error *err)
{
	struct virtio_device *device = NEW(struct virtio_device);

	if (virtio_init(device, &entropy_kind, host, err))
		return device;
	virtio_free(device);
	return NULL;
}
