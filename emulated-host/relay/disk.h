/* The state disk: a sparse ext4 image in the home folder. Only the emulated host mounts it. */
#pragma once

#include "common/error.h"

/*
 * Opens the disk, after making it if need be; the caller holds the home's lock. The descriptor has
 * a lock of its own for QEMU to inherit, so this waits out the QEMU of a relay that was killed.
 */
int relay_disk_open(const char *home, struct error *err);
