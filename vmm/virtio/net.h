/*
 * The virtio network device (Virtio 1.2, section 5.1), which carries frames between the guest and
 * a wire (common/guest_net.h) or a TAP, and reads none of them.
 *
 * Whichever side is slow holds the other up, and no frame is lost to that until a TAP's own queue
 * is full. On a wire, the driver is taken to accept every feature, as Linux does; one that does not
 * gets frames that it cannot read.
 *
 * It starts paused, and then has no news of the link. So a guest that is given a new wire before it
 * goes on never sees its link go down.
 */
#pragma once

#include "vmm/virtio/device.h"

/* It has no wire, even if it is then loaded from one that had. */
struct virtio_device *net_new(const struct virtio_host *host, struct error *err);

/* Takes `wire`, and closes the last one. The link is up until the other end closes. */
bool net_plug(struct virtio_device *device, int wire, struct error *err);

/* Takes `fd`, from tap_prepare(). Its link is always up. */
struct virtio_device *net_new_tap(const struct virtio_host *host, int fd, const struct vmm_tap *tap,
				  struct error *err);
