/* The input is a kernel. */
#include <elf.h>

#include "tests/fuzz/fuzz.h"
#include "vmm/elf_loader.h"

#define LOWEST KiB(4)
#define HOLE_START KiB(64)
#define HOLE_END KiB(128)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	scoped_fd int fd = file_with(data, len);
	struct loaded_elf loaded;
	struct guest_mem mem;
	struct error err;

	must(guest_mem_init(&mem, 2 * HOLE_START, GUEST_ADDR(HOLE_START), GUEST_ADDR(HOLE_END),
			    &err));
	if (elf_load(&mem, fd, EM_X86_64, GUEST_ADDR(LOWEST), &loaded, &err)) {
		must(loaded.entry.raw >= LOWEST && loaded.entry.raw < loaded.end.raw);
		must(guest_mem_view(&mem, loaded.entry, 1));
		must(loaded.end.raw <= HOLE_END + HOLE_START);
	}
	must(all_zero(mem.host, LOWEST));
	guest_mem_release(&mem);
	return 0;
}
