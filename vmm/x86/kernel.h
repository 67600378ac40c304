/* Loads Linux from either of its files (Documentation/arch/x86/boot.rst). */
#pragma once

#include <asm/bootparam.h>

#include "vmm/guest_mem.h"

struct loaded_kernel {
	guest_addr_t entry; /* for long mode */
	guest_addr_t end;   /* of what it will use, once it is unpacked */
	struct setup_header header;
};

/*
 * Takes an uncompressed ELF or a bzImage, and puts it in RAM that is still zeros, at or above
 * HIGH_RAM_START. An ELF has no header, so one is made up.
 */
bool kernel_load(const struct guest_mem *mem, int fd, struct loaded_kernel *kernel,
		 struct error *err);
