/* What a boot puts in memory, and the memory itself: RAM, the kernel, the device tree. */
#include <elf.h>
#include <libfdt.h>

#include "common/bounds.h"
#include "tests/unit/test.h"
#include "vmm/arch.h"
#include "vmm/elf_loader.h"
#include "vmm/x86/device_tree.h"
#include "vmm/x86/layout.h"

#define LOWEST MiB(1)
#define HOLE_START MiB(4)
#define HOLE_END GiB(4)
#define RAM_END (HOLE_END + MiB(2))

struct kernel {
	Elf64_Ehdr header;
	Elf64_Phdr segment[3];
	char text[8], data[8];
};

static const struct kernel sound_kernel = {
	.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
		    .e_machine = EM_X86_64,
		    .e_entry = LOWEST + 2,
		    .e_phoff = offsetof(struct kernel, segment),
		    .e_phentsize = sizeof(Elf64_Phdr),
		    .e_phnum = 3 },
	.segment = { { .p_type = PT_LOAD,
		       .p_offset = offsetof(struct kernel, data),
		       .p_paddr = MiB(2),
		       .p_filesz = 4,
		       .p_memsz = 100 },
		     { .p_type = PT_NOTE, .p_paddr = UINT64_MAX, .p_memsz = UINT64_MAX },
		     { .p_type = PT_LOAD,
		       .p_offset = offsetof(struct kernel, text),
		       .p_paddr = LOWEST,
		       .p_filesz = 8,
		       .p_memsz = 8 } },
	.text = "code",
	.data = "datajunk",
};

static int set_up(void **state)
{
	struct error err;

	*state = NEW(struct guest_mem);
	must(guest_mem_init(*state, MiB(6), GUEST_ADDR(HOLE_START), GUEST_ADDR(HOLE_END), &err));
	return 0;
}

static int tear_down(void **state)
{
	guest_mem_release(*state);
	free(*state);
	return 0;
}

static void *view(const struct guest_mem *mem, uint64_t addr, uint64_t len)
{
	return guest_mem_view(mem, GUEST_ADDR(addr), len);
}

static void ram_carries_on_above_the_hole(void **state)
{
	const struct guest_mem *mem = *state;

	assert_ptr_equal(view(mem, 0, HOLE_START), mem->host);
	assert_ptr_equal(view(mem, HOLE_END, MiB(2)), mem->host + HOLE_START);
	assert_ptr_equal(view(mem, RAM_END - 1, 1), mem->host + mem->len - 1);
}

static void range_that_leaves_ram_or_wraps_has_no_view(void **state)
{
	static const uint64_t ranges[][2] = {
		{ HOLE_START, 0 },	 { HOLE_START - 1, 2 }, { HOLE_END - 1, 1 },
		{ HOLE_END - 1, 2 },	 { RAM_END - 1, 2 },	{ RAM_END, 1 },
		{ 0, RAM_END },		 { UINT64_MAX, 2 },	{ 1, UINT64_MAX },
		{ HOLE_END, -HOLE_END },
	};

	for (size_t i = 0; i < ARRAY_LEN(ranges); i++)
		assert_null(view(*state, ranges[i][0], ranges[i][1]));
}

static void write_that_would_leave_ram_writes_nothing(void **state)
{
	assert_false(guest_mem_write(*state, GUEST_ADDR(HOLE_START - 2), "abc", 3));
	assert_true(all_zero(view(*state, HOLE_START - 2, 2), 2));
	assert_true(guest_mem_write(*state, GUEST_ADDR(HOLE_START - 3), "abc", 3));
	assert_memory_equal(view(*state, HOLE_START - 3, 3), "abc", 3);
}

static void ram_that_ends_at_the_hole_has_nothing_above_it(NO_STATE)
{
	struct guest_mem mem;
	struct error err;

	assert_true(guest_mem_init(&mem, HOLE_START, GUEST_ADDR(HOLE_START), GUEST_ADDR(HOLE_END),
				   &err));
	assert_int_equal(mem.region_count, 1);
	assert_null(view(&mem, HOLE_END, 0));
	guest_mem_release(&mem);
}

static void segments_land_at_their_physical_addresses(void **state)
{
	scoped_fd int fd = file_with(&sound_kernel, sizeof(sound_kernel));
	struct loaded_elf loaded;
	struct error err;

	assert_true(elf_load(*state, fd, EM_X86_64, GUEST_ADDR(LOWEST), &loaded, &err));
	assert_string_equal(view(*state, LOWEST, 8), "code");
	assert_string_equal(view(*state, MiB(2), 8), "data");
	assert_int_equal(loaded.entry.raw, LOWEST + 2);
	assert_int_equal(loaded.end.raw, MiB(2) + 100);
}

static void expect_refusal(const struct guest_mem *mem, const struct kernel *kernel, size_t len,
			   const char *reason)
{
	scoped_fd int fd = file_with(kernel, len);
	struct loaded_elf loaded;
	struct error err;

	assert_false(elf_load(mem, fd, EM_X86_64, GUEST_ADDR(LOWEST), &loaded, &err));
	assert_contains(err.message, reason);
}

#define FIELD(name) offsetof(struct kernel, name), sizeof(sound_kernel.name)

static void kernel_with_a_wrong_field_is_refused_with_the_reason(void **state)
{
	static const struct {
		size_t offset, len;
		uint64_t value;
		const char *reason;
	} flaws[] = {
		{ FIELD(header.e_ident[EI_MAG0]), 'M', "uncompressed vmlinux" },
		{ FIELD(header.e_ident[EI_CLASS]), ELFCLASS32, "another kind of CPU" },
		{ FIELD(header.e_ident[EI_DATA]), ELFDATA2MSB, "another kind of CPU" },
		{ FIELD(header.e_machine), EM_AARCH64, "another kind of CPU" },
		{ FIELD(header.e_phentsize), 1, "malformed" },
		{ FIELD(header.e_phnum), UINT16_MAX, "malformed" },
		{ FIELD(header.e_phnum), 0, "entry point" },
		{ FIELD(header.e_phoff), UINT64_MAX, "cannot read" },
		{ FIELD(header.e_entry), LOWEST - 1, "entry point" },
		{ FIELD(header.e_entry), MiB(2) + 4, "entry point" },
		{ FIELD(segment[0].p_paddr), LOWEST - 1, "does not fit" },
		{ FIELD(segment[0].p_paddr), HOLE_START - 99, "does not fit" },
		{ FIELD(segment[0].p_paddr), UINT64_MAX - 9, "does not fit" },
		{ FIELD(segment[0].p_memsz), UINT64_MAX, "does not fit" },
		{ FIELD(segment[0].p_filesz), 101, "does not fit" },
		{ FIELD(segment[1].p_type), PT_INTERP, "ordinary program, with a PT_INTERP" },
		{ FIELD(segment[1].p_type), PT_TLS, "ordinary program, with a PT_TLS" },
		{ FIELD(segment[0].p_offset), GiB(1), "cut short" },
	};

	for (size_t i = 0; i < ARRAY_LEN(flaws); i++) {
		struct kernel kernel = sound_kernel;

		memcpy((char *)&kernel + flaws[i].offset, &flaws[i].value, flaws[i].len);
		expect_refusal(*state, &kernel, sizeof(kernel), flaws[i].reason);
	}
}

static void kernel_that_is_cut_anywhere_is_refused(void **state)
{
	for (size_t len = 0; len < offsetof(struct kernel, data) + 4; len++)
		expect_refusal(*state, &sound_kernel, len, "cut short");
}

static uint32_t cell(const void *tree, int node, const char *name, int index)
{
	int len;
	const fdt32_t *cells = fdt_getprop(tree, node, name, &len);

	must(cells && index < len / (int)sizeof(*cells));
	return fdt32_ld(&cells[index]);
}

static void device_tree_of_the_largest_machine_fits_and_names_everything(NO_STATE)
{
	scoped_heap void *tree = xcalloc(DEVICE_TREE_BYTES, 1);
	struct error err;
	int len = device_tree_build(tree, DEVICE_TREE_BYTES, VCPUS_MAX, ARCH_DEVICE_SLOTS, &err);
	int ioapic = fdt_node_offset_by_compatible(tree, -1, "intel,ce4100-ioapic"), node = -1;

	assert_int_equal(fdt_check_full(tree, (size_t)len), 0);
	assert_int_equal(cell(tree, ioapic, "reg", 0), IOAPIC_ADDR);
	for (unsigned i = 0; i < ARCH_DEVICE_SLOTS; i++) {
		node = fdt_node_offset_by_compatible(tree, node, "virtio,mmio");
		assert_int_equal(cell(tree, node, "reg", 0), arch_device_slot(i).addr.raw);
		assert_int_equal(cell(tree, node, "interrupts", 0), arch_device_slot(i).irq);
		assert_int_equal(cell(tree, node, "interrupt-parent", 0),
				 fdt_get_phandle(tree, ioapic));
	}
	for (unsigned i = 0; i < VCPUS_MAX; i++) {
		scoped_heap char *path = xasprintf("/cpus/cpu@%x", i);

		assert_int_equal(cell(tree, fdt_path_offset(tree, path), "reg", 0), i);
	}
}

static void device_tree_without_room_is_an_error(NO_STATE)
{
	scoped_heap void *tree = xcalloc(300, 1);
	struct error err;

	assert_int_equal(device_tree_build(tree, 300, 1, 1, &err), -1);
	assert_contains(err.message, "NOSPACE");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(ram_carries_on_above_the_hole),
		TEST(range_that_leaves_ram_or_wraps_has_no_view),
		TEST(write_that_would_leave_ram_writes_nothing),
		cmocka_unit_test(ram_that_ends_at_the_hole_has_nothing_above_it),
		TEST(segments_land_at_their_physical_addresses),
		TEST(kernel_with_a_wrong_field_is_refused_with_the_reason),
		TEST(kernel_that_is_cut_anywhere_is_refused),
		cmocka_unit_test(device_tree_of_the_largest_machine_fits_and_names_everything),
		cmocka_unit_test(device_tree_without_room_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
