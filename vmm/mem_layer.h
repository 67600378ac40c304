/*
 * A layer of memory: an immutable file whose extents are mapped, copy-on-write, over a guest's
 * zeros. It begins with its extents as a page_set. Each page then has a fixed place, so pages of
 * zeros are holes.
 */
#pragma once

#include "vmm/pages.h"

/* The mappings outlive `fd`. `extents` starts zeroed, and is the caller's to release. */
bool mem_layer_map(const struct guest_mem *mem, int fd, struct page_set *extents,
		   struct error *err);

/* Writes all the memory of a paused guest, with that of the `extents` it stands on, if any. */
bool mem_layer_save(const struct guest_mem *mem, const struct page_set *extents, int pagemap_fd,
		    int fd, struct error *err);

/* What `count` pages hold where only the layer, or an empty file, is mapped. */
bool mem_layer_read(int fd, uint64_t first, uint64_t count, void *pages);
