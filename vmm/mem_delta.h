/*
 * The pages in which a guest differs from the layer that it stands on. A delta is cumulative: one
 * that is saved holds what the loaded one held, so there is never a chain of them.
 *
 * Saved, it is "MAYFLY-DELTA", a 32-bit version, and the 32-bit lengths of what follows: the VM's
 * state in bytes, and a list of runs, each a 32-bit first page and count. From the next multiple of
 * 4 KiB come the pages of those runs.
 */
#pragma once

#include "vmm/bitmap.h"
#include "vmm/guest_mem.h"
#include "vmm/state.h"

struct mem_delta {
	const struct guest_mem *mem;
	struct bitmap pages;  /* as far as is known; pagemap shows those written since */
	struct bitmap loaded; /* those that the loaded delta had, which may lie beneath for good */
	bool is_over_zeros;   /* there is no layer, so a page of zeros need not be saved */
};

struct mem_delta mem_delta_new(const struct guest_mem *mem);
void mem_delta_release(struct mem_delta *delta);

/*
 * The guest has no use for what these bytes of its RAM hold. The whole pages among them go back to
 * the host, and are not saved unless they are written again.
 */
void mem_delta_forget(struct mem_delta *delta, uint8_t *bytes, size_t len);

/* Sends the delta of a paused guest, with its saved `state`, to the socket of an outlet. */
bool mem_delta_save(struct mem_delta *delta, int pagemap_fd, const struct state *state, int sock,
		    struct error *err);

/*
 * Puts a saved delta on top of the layer, and begins to load its `state`. To `share` it, the long
 * runs are mapped copy-on-write, and `fd` must never change. The rest is copied.
 */
bool mem_delta_load(struct mem_delta *delta, int fd, bool share, struct state *state,
		    struct error *err);
