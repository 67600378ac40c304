/* The virtio block device (Virtio 1.2, section 5.2). */
#pragma once

#include "vmm/disk.h"
#include "vmm/virtio/device.h"

/*
 * Takes `disk`. A writable one claims to be DISK_MIB_MAX, whatever its size, so that clones of one
 * snapshot can differ in that. Requests past its true end fail.
 */
struct virtio_device *blk_new(const struct virtio_host *host, struct disk *disk, struct error *err);
