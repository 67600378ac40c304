/*
 * The pages that a clone is likely to touch. A first touch is a VM exit and a fault on the host,
 * and those are most of a short task's time. Mapped in bulk and in advance, they cost far less.
 */
#pragma once

#include "vmm/bitmap.h"
#include "vmm/kvm.h"
#include "vmm/pages.h"

/* Writes down what this VM has touched so far. */
bool working_set_save(const struct guest_mem *mem, int pagemap_fd, int fd, struct error *err);

/*
 * Maps those pages, as far as the host's kernel can, and leaves them in `set`, which starts zeroed.
 * The vCPUs' state must be loaded.
 */
bool working_set_map(struct page_set *set, const struct guest_mem *mem, const struct kvm *kvm,
		     int fd, struct error *err);

/*
 * Frees the copies that were made in advance and still equal the memory layer `layer_fd`, but for
 * those in `overlaid`, which have something else beneath them. Nothing may write to RAM meanwhile.
 */
void working_set_give_back(const struct page_set *set, const struct guest_mem *mem, int layer_fd,
			   const struct bitmap *overlaid);
