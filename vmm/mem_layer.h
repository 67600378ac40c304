/*
 * A layer of memory: an immutable file whose extents are mapped, copy-on-write, over a guest's
 * zeros. It begins with its extents as a page_set. Each page then has a fixed place, so pages of
 * zeros are holes.
 */
#pragma once

#include "vmm/guest_mem.h"

/* Writes the memory of a paused guest that stands on no layer itself. */
bool mem_layer_save(const struct guest_mem *mem, int pagemap_fd, int fd, struct error *err);

/* The mappings outlive `fd`. */
bool mem_layer_map(const struct guest_mem *mem, int fd, struct error *err);
