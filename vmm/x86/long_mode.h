/* The state that a 64-bit boot loader leaves (Documentation/arch/x86/boot.rst). */
#pragma once

#include "vmm/kvm.h"

#define LONG_MODE_MAPPED GiB(1)

/*
 * Resets all vCPUs. The first will start at `entry`, in ring 0 with interrupts off, a small stack,
 * the first LONG_MODE_MAPPED bytes mapped to themselves, and `argument` in RSI.
 */
bool long_mode_enter(const struct kvm *kvm, const struct guest_mem *mem, guest_addr_t entry,
		     guest_addr_t argument, struct error *err);
