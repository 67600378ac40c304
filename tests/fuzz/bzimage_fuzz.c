/* The input is a bzImage's header, mostly sound, and then a command line. */
#include "tests/fuzz/fuzz.h"
#include "vmm/arch.h"
#include "vmm/x86/command_line.h"
#include "vmm/x86/kernel.h"
#include "vmm/x86/layout.h"

#define RAM_BYTES MiB(2)

static void try_kernel(struct choices *choices)
{
	struct boot_params image[2] = { 0 };
	struct setup_header *header = &image->hdr;
	struct loaded_kernel kernel;
	struct guest_mem mem;
	struct error err;

	header->boot_flag = (uint16_t)choose_mostly(choices, 0xaa55);
	header->header = (uint32_t)choose_mostly(choices, 0x53726448);
	header->version = (uint16_t)choose_mostly(choices, 0x20c);
	header->xloadflags = (uint16_t)choose_mostly(choices, XLF_KERNEL_64);
	header->setup_sects = (uint8_t)choose_mostly(choices, 7);
	header->syssize = (uint32_t)choose_mostly(choices, sizeof(*image) / 16);
	header->pref_address = choose_mostly(choices, HIGH_RAM_START);
	header->init_size = (uint32_t)choose_mostly(choices, RAM_BYTES - HIGH_RAM_START);
	memset(&image[1], 0xff, sizeof(*image));

	uint64_t len = choose_mostly(choices, sizeof(image));
	scoped_fd int fd = file_with(image, MIN(len, sizeof(image)));

	must(arch_mem_init(&mem, RAM_BYTES, &err));
	if (kernel_load(&mem, fd, &kernel, &err))
		must(kernel.entry.raw >= HIGH_RAM_START && kernel.entry.raw < kernel.end.raw &&
		     kernel.end.raw <= RAM_BYTES);
	must(all_zero(mem.host + HIGH_RAM_START - GUEST_PAGE, GUEST_PAGE));
	guest_mem_release(&mem);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct choices *choices = &(struct choices){ data, len };
	scoped_buf given = { 0 };
	scoped_buf line = { 0 };

	try_kernel(choices);
	buf_add(&given, choices->data, choices->len);
	command_line_build(&line, buf_text(&given), 1);
	must(line.len > strlen(buf_text(&given)) && strstr(line.data, " virtio_mmio.device="));
	return 0;
}
