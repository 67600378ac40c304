/* The virtio block device (Virtio 1.2, section 5.2). */
#pragma once

#include "vmm/disk.h"
#include "vmm/virtio/device.h"

/*
 * Takes `disk`. A writable one claims to be DISK_MIB_MAX, whatever its size, so that clones of one
 * snapshot can differ in that. Requests past its true end fail.
 */
struct virtio_device *blk_new(const struct virtio_host *host, struct disk *disk, struct error *err);

/*
 * Makes requests wait their turn once the disk has used a second's worth of either rate. Call it at
 * most once. Without it there is no limit.
 */
bool blk_limit(struct virtio_device *device, const struct disk_rates *rates, struct error *err);
