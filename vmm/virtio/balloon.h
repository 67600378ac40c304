/*
 * The virtio balloon (Virtio 1.2, section 5.5). Pages that the guest puts in it, or reports as
 * free, go back to the host. Nothing holds the guest to that: it may use them again at any time.
 */
#pragma once

#include "vmm/mem_delta.h"
#include "vmm/virtio/device.h"

/* Linux sends no more pages at once. Any further ones stay the guest's. */
#define BALLOON_REQUEST_PAGES 256

/* What the guest gives up is forgotten by `delta`, which must outlive the device. */
struct virtio_device *balloon_new(const struct virtio_host *host, struct mem_delta *delta,
				  const struct vmm_balloon *setting, struct error *err);

/* Takes the target and the interval. Statistics cannot be turned on or off. */
bool balloon_tune(struct virtio_device *device, const struct vmm_balloon *setting,
		  struct error *err);

struct vmm_balloon_statistics balloon_statistics(struct virtio_device *device);
