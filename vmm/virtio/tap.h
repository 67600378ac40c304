/* The host's TAP interfaces, whose frames come after a virtio-net header, as the guest's do. */
#pragma once

#include <linux/if_ether.h>

#include "common/error.h"

/* A segment that is yet to be cut up, with a VLAN's tag. */
#define TAP_FRAME_MAX (ETH_HLEN + 4 + ETH_MAX_MTU)

/* What a NIC on a TAP can offer: checksums and TCP's segments, left to the other side. */
uint64_t tap_features(void);

/* Makes `fd` not block, sets the header's length and turns offloads off. Comes before the jail. */
bool tap_prepare(int fd, struct error *err);

/* Lets the host leave to the guest what a driver with these `features` can do. */
void tap_offload(int fd, uint64_t features);
