/* The virtio entropy device (Virtio 1.2, section 5.4), fed by the host kernel's generator. */
#pragma once

#include "vmm/virtio/device.h"

/* The most that one request gets. A driver asks again for the rest. */
#define ENTROPY_REQUEST_BYTES KiB(4)

struct virtio_device *entropy_new(const struct virtio_host *host, struct error *err);
