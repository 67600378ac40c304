/* Loads an uncompressed kernel. */
#pragma once

#include "vmm/guest_mem.h"

struct loaded_elf {
	guest_addr_t entry;
	guest_addr_t end; /* of the highest segment */
};

/*
 * Copies the segments of a 64-bit ELF file for `machine` (EM_*) to their physical addresses, which
 * must be in RAM that is still zeros, and at or above `lowest`.
 */
bool elf_load(const struct guest_mem *mem, int fd, uint16_t machine, guest_addr_t lowest,
	      struct loaded_elf *loaded, struct error *err);
