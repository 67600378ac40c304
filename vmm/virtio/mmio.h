/* A virtio device's registers (Virtio 1.2, section 4.2). Any vCPU's thread may call these. */
#pragma once

#include "vmm/virtio/device.h"

/* The span of addresses that each device takes. */
#define VIRTIO_MMIO_BYTES KiB(4)

/* An access that the specification does not allow reads as zeros, or is ignored. */
void virtio_mmio_read(struct virtio_device *device, uint64_t offset, void *data, size_t len);
void virtio_mmio_write(struct virtio_device *device, uint64_t offset, const void *data, size_t len);
