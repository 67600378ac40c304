/*
 * The virtio socket device (Virtio 1.2, section 5.10), all in user space. A connection that the
 * guest asks for is reset, unless there is a line on which to ask the VM's owner.
 */
#pragma once

#include "vmm/virtio/device.h"

#define VSOCK_HOST_CID 2
#define VSOCK_GUEST_CID 3
#define VSOCK_CONNECTIONS_MAX 512

struct virtio_device *vsock_new(const struct virtio_host *host, struct error *err);

/* Takes `line`, for vmm_dial. */
struct virtio_device *vsock_new_with_line(const struct virtio_host *host, uint32_t guest_cid,
					  int line, struct error *err);

/*
 * Takes `fd`, a Unix stream socket that does not block, and joins it to `port` in the guest. A
 * refusal shows as the socket closing.
 */
void vsock_connect(struct virtio_device *device, int fd, uint32_t port);

/* The same, but when the guest accepts, `fd` first gets "OK ", the host's port and a newline. */
void vsock_join(struct virtio_device *device, int fd, uint32_t port);

/* How many more connections it takes. */
size_t vsock_room(struct virtio_device *device);
