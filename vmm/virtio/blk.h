/* The virtio block device (Virtio 1.2, section 5.2). */
#pragma once

#include "vmm/disk.h"
#include "vmm/virtio/device.h"

/*
 * Takes `disk`, which is not raw. A writable one claims to be DISK_MIB_MAX, whatever its size, so
 * that clones of one snapshot can differ in that. Requests past its true end fail. If the host
 * fails at one, the VM ends.
 */
struct virtio_device *blk_new(const struct virtio_host *host, struct disk *disk, struct error *err);

/* Takes `fd`, for a raw disk. If the host fails at a request, the guest gets an I/O error. */
struct virtio_device *blk_new_drive(const struct virtio_host *host, int fd,
				    const struct vmm_drive *drive, struct error *err);

/* Takes `fd` as a drive's file, once the requests that were started on the last one are done. */
bool blk_swap_file(struct virtio_device *device, int fd, struct error *err);
