/*
 * The pages that a clone is likely to touch. A first touch is a VM exit and a fault on the host,
 * and those are most of a short task's time. Mapped in bulk and in advance, they cost far less.
 */
#pragma once

#include "vmm/kvm.h"

/* Writes down what this VM has touched so far. */
bool working_set_save(const struct guest_mem *mem, int pagemap_fd, int fd, struct error *err);

/* Maps those pages, as far as the host's kernel can. The vCPUs' state must be loaded. */
bool working_set_map(const struct guest_mem *mem, const struct kvm *kvm, int fd, struct error *err);
