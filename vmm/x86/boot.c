/* Linux's 64-bit boot protocol (Documentation/arch/x86/boot.rst), with no firmware before it. */
#include <asm/e820.h>

#include "common/io.h"
#include "vmm/arch.h"
#include "vmm/x86/command_line.h"
#include "vmm/x86/device_tree.h"
#include "vmm/x86/firmware.h"
#include "vmm/x86/kernel.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/long_mode.h"

#define UNREGISTERED_LOADER 0xff
#define SEED_BYTES 32

#ifndef SETUP_RNG_SEED /* Linux 6.0 */
#define SETUP_RNG_SEED 9
#endif

static const char bare_command_line[] =
	"console=ttyS0 quiet "		/* each byte on the console is a VM exit */
	"oops=panic panic=-1 reboot=k " /* any crash ends the VM at once */
	"swiotlb=noforce "		/* devices reach all of RAM, so spare 64 MiB */
	"tsc=reliable no_timer_check "	/* no watchdog to wake an idle guest; no PIT */
	"cryptomgr.notests "
	/* Else up to an eighth of RAM lingers in the CPUs' free lists, unseen by the balloon. */
	"sysctl.vm.percpu_pagelist_high_fraction=1024";

/* Where Linux jumps to reboot by firmware, as it does on reduced hardware unless told otherwise. */
static const uint8_t reset_code[] = {
	0xb0, KEYBOARD_RESETS_CPU, /* mov $KEYBOARD_RESETS_CPU, %al */
	0xe6, KEYBOARD_PORT,	   /* out %al, $KEYBOARD_PORT */
	0xf4,			   /* hlt */
};

struct boot {
	const struct boot_plan *plan;
	const struct guest_mem *mem;
	unsigned vcpu_count;
	struct boot_params params;
};

static void add_range(struct boot_params *params, uint64_t start, uint64_t end, uint32_t type)
{
	params->e820_table[params->e820_entries++] =
		(struct boot_e820_entry){ start, end - start, type };
}

static void describe_ram(struct boot *boot)
{
	add_range(&boot->params, 0, LOW_RAM_END, E820_RAM);
	if (boot->plan->board == BOARD_PC)
		add_range(&boot->params, FIRMWARE_ADDR, HIGH_RAM_START, E820_RESERVED);
	for (size_t i = 0; i < boot->mem->region_count; i++) {
		const struct guest_region *region = &boot->mem->region[i];

		add_range(&boot->params, MAX(region->start.raw, HIGH_RAM_START),
			  region->start.raw + region->len, E820_RAM);
	}
}

static bool load_initramfs(struct boot *boot, guest_addr_t kernel_end, struct error *err)
{
	/* Linux rounds its own end up to a huge page. */
	uint64_t addr = ALIGN_UP(kernel_end.raw, MiB(2)) + MiB(2);
	off_t len = lseek(boot->plan->initramfs_fd, 0, SEEK_END);
	void *place = guest_mem_view(boot->mem, GUEST_ADDR(addr), (uint64_t)len);

	if (len <= 0)
		return len == 0 || fail_errno(err, "expected a file");
	if (!place || addr + (uint64_t)len - 1 > boot->params.hdr.initrd_addr_max)
		return fail(err,
			    "it does not fit in the guest's memory, where it would end at %lu MiB",
			    ALIGN_UP(addr + (uint64_t)len, MiB(1)) / MiB(1));
	boot->params.hdr.ramdisk_image = (uint32_t)addr;
	boot->params.hdr.ramdisk_size = (uint32_t)len;
	return io_pread(boot->plan->initramfs_fd, place, (size_t)len, 0, err);
}

/* Puts it first in the list. Its data is at `addr` already. */
static void add_setup_data(struct boot *boot, uint64_t addr, uint32_t type, uint32_t len)
{
	struct setup_data header = { boot->params.hdr.setup_data, type, len };

	guest_mem_write(boot->mem, GUEST_ADDR(addr), &header, sizeof(header));
	boot->params.hdr.setup_data = addr;
}

/* So that the guest never waits for entropy. */
static void add_seed(struct boot *boot)
{
	struct setup_data *seed = guest_mem_view(boot->mem, GUEST_ADDR(SEED_ADDR), GUEST_PAGE);

	random_fill(seed->data, SEED_BYTES);
	add_setup_data(boot, SEED_ADDR, SETUP_RNG_SEED, SEED_BYTES);
}

static bool describe_bare_board(struct boot *boot, struct error *err)
{
	struct setup_data *tree =
		guest_mem_view(boot->mem, GUEST_ADDR(DEVICE_TREE_ADDR), DEVICE_TREE_BYTES);
	int len = device_tree_build(tree->data, DEVICE_TREE_BYTES - sizeof(*tree), boot->vcpu_count,
				    boot->plan->device_count, err);

	add_setup_data(boot, DEVICE_TREE_ADDR, SETUP_DTB, (uint32_t)len);
	guest_mem_write(boot->mem, GUEST_ADDR(CMDLINE_ADDR), bare_command_line,
			sizeof(bare_command_line));
	return len >= 0;
}

static bool describe_pc(struct boot *boot, struct error *err)
{
	size_t most = MIN(boot->params.hdr.cmdline_size, VMM_COMMAND_LINE_BYTES - 1);
	scoped_buf line = { 0 };

	command_line_build(&line, boot->plan->command_line, boot->plan->device_count);
	if (line.len > most)
		return fail(
			err,
			"with its devices the command line has %zu bytes, and the kernel takes %zu",
			line.len, most);
	guest_mem_write(boot->mem, GUEST_ADDR(CMDLINE_ADDR), buf_text(&line), line.len + 1);
	guest_mem_write(boot->mem, GUEST_ADDR(RESET_VECTOR_ADDR), reset_code, sizeof(reset_code));
	acpi_write_tables(boot->mem, boot->vcpu_count, boot->plan->device_count);
	mp_write_table(boot->mem, boot->vcpu_count);
	return true;
}

bool arch_boot(const struct kvm *kvm, const struct guest_mem *mem, const struct boot_plan *plan,
	       struct error *err)
{
	struct boot boot = { .plan = plan, .mem = mem, .vcpu_count = kvm->vcpu_count };
	struct setup_header *header = &boot.params.hdr;
	struct loaded_kernel kernel;

	/*
	 * Once the kernel has fitted above HIGH_RAM_START, every fixed address is known to be RAM.
	 */
	if (!kernel_load(mem, plan->kernel_fd, &kernel, err))
		return fail_context(err, "the guest's kernel");
	*header = kernel.header;
	header->type_of_loader = UNREGISTERED_LOADER;
	header->cmd_line_ptr = CMDLINE_ADDR;
	if (!load_initramfs(&boot, kernel.end, err))
		return fail_context(err, "the guest's initramfs");
	if (!(plan->board == BOARD_PC ? describe_pc : describe_bare_board)(&boot, err))
		return false;
	add_seed(&boot);
	describe_ram(&boot);
	guest_mem_write(mem, GUEST_ADDR(ZERO_PAGE_ADDR), &boot.params, sizeof(boot.params));
	return long_mode_enter(kvm, mem, kernel.entry, GUEST_ADDR(ZERO_PAGE_ADDR), err);
}
