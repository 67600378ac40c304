/* What a PC's boot puts in memory: a bzImage, the command line and the firmware's tables. */
#include "common/vmm_protocol.h"
#include "tests/unit/test.h"
#include "vmm/arch.h"
#include "vmm/x86/command_line.h"
#include "vmm/x86/firmware.h"
#include "vmm/x86/kernel.h"
#include "vmm/x86/layout.h"

#define PAYLOAD_BYTES 1000 /* not whole paragraphs */

struct bzimage {
	struct boot_params setup; /* 1 + 7 sectors */
	uint8_t payload[PAYLOAD_BYTES];
};

static struct bzimage sound_bzimage(void)
{
	struct bzimage image = { .setup.hdr = { .setup_sects = 7,
						.syssize = ALIGN_UP(PAYLOAD_BYTES, 16) / 16,
						.boot_flag = 0xaa55,
						.header = 0x53726448,
						.version = 0x20f,
						.xloadflags = XLF_KERNEL_64,
						.cmdline_size = 255,
						.pref_address = MiB(2),
						.init_size = MiB(3) } };

	pattern_fill(image.payload, PAYLOAD_BYTES, 0);
	return image;
}

static int set_up(void **state)
{
	struct error err;

	*state = NEW(struct guest_mem);
	must(arch_mem_init(*state, MiB(8), &err));
	return 0;
}

static int tear_down(void **state)
{
	guest_mem_release(*state);
	free(*state);
	return 0;
}

static void bzimage_lands_where_it_will_unpack_itself(void **state)
{
	const struct guest_mem *mem = *state;
	struct bzimage image = sound_bzimage();
	scoped_fd int fd = file_with(&image, sizeof(image));
	struct loaded_kernel kernel;
	struct error err;

	assert_true(kernel_load(mem, fd, &kernel, &err));
	assert_true(pattern_matches(mem->host + MiB(2), PAYLOAD_BYTES, 0));
	assert_int_equal(kernel.entry.raw, MiB(2) + 0x200);
	assert_int_equal(kernel.end.raw, MiB(5));
	assert_int_equal(kernel.header.cmdline_size, 255);
}

static void expect_refusal(const struct guest_mem *mem, const void *bytes, size_t len,
			   const char *reason)
{
	scoped_fd int fd = file_with(bytes, len);
	struct loaded_kernel kernel;
	struct error err;

	assert_false(kernel_load(mem, fd, &kernel, &err));
	assert_contains(err.message, reason);
}

#define FIELD(name) offsetof(struct boot_params, hdr.name), sizeof(((struct setup_header *)0)->name)

static void bzimage_with_a_wrong_field_is_refused_with_the_reason(void **state)
{
	static const struct {
		size_t offset, len;
		uint64_t value;
		const char *reason;
	} flaws[] = {
		{ FIELD(header), 0, "vmlinux or a bzImage" },
		{ FIELD(version), 0x20b, "Linux 3.8" },
		{ FIELD(xloadflags), 0, "64-bit" },
		{ FIELD(syssize), 1, "malformed" },
		{ FIELD(syssize), UINT32_MAX, "cut short" },
		{ FIELD(setup_sects), 255, "cut short" },
		{ FIELD(pref_address), 0, "malformed" },
		{ FIELD(pref_address), UINT64_MAX, "malformed" },
		{ FIELD(init_size), MiB(7), "needs 9 MiB" },
	};

	for (size_t i = 0; i < ARRAY_LEN(flaws); i++) {
		struct bzimage image = sound_bzimage();

		memcpy((char *)&image + flaws[i].offset, &flaws[i].value, flaws[i].len);
		expect_refusal(*state, &image, sizeof(image), flaws[i].reason);
	}
}

static void file_that_is_cut_or_no_kernel_is_told_what_was_expected(void **state)
{
	struct bzimage image = sound_bzimage();

	expect_refusal(*state, BYTES(""), "expected an uncompressed ELF vmlinux or a bzImage");
	expect_refusal(*state, BYTES("\x1f\x8b gzip"), "its 7 bytes are neither");
	expect_refusal(*state, BYTES("\177ELF"), "an ELF file of at least 64 bytes, and found 4");
	expect_refusal(*state, &image, 5000, "a bzImage of 5104 bytes, and found 5000");
	for (size_t len = 0; len <= 5104 - 16; len += 16)
		expect_refusal(*state, &image, len, "expected");
}

static void devices_go_ahead_of_inits_words(NO_STATE)
{
#define DEVICES " virtio_mmio.device=4K@0xd0000000:5 virtio_mmio.device=4K@0xd0001000:6"
	static const char *const lines[][2] = {
		{ "", DEVICES },
		{ "ro --x y--", "ro --x y--" DEVICES },
		{ "ro -- a -- b", "ro " DEVICES " -- a -- b" },
		{ "--", DEVICES " --" },
		{ "a=\" -- \" --\tb", "a=\" -- \" " DEVICES " --\tb" },
	};

	for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
		scoped_buf line = { 0 };

		command_line_build(&line, lines[i][0], 2);
		assert_string_equal(buf_text(&line), lines[i][1]);
	}
}

static void no_two_devices_share_a_pin(NO_STATE)
{
	uint64_t taken =
		BIT(0) | BIT(2) | BIT(KEYBOARD_IRQ) | BIT(SERIAL_IRQ) | BIT(GENERATION_IRQ);

	for (unsigned i = 0; i < VMM_DEVICES_MAX; i++) {
		uint32_t irq = board_slot(BOARD_PC, i).irq;

		assert_true(irq < KVM_IOAPIC_NUM_PINS && !(taken & BIT(irq)));
		taken |= BIT(irq);
	}
}

static size_t number_at(const uint8_t *bytes, size_t len)
{
	size_t number = 0;

	memcpy(&number, bytes, len);
	return number;
}

static const uint8_t *table_at(const struct guest_mem *mem, const uint8_t *pointer,
			       const char *signature)
{
	size_t addr = number_at(pointer, 8), len = number_at(mem->host + addr + 4, 4);

	assert_memory_equal(mem->host + addr, signature, 4);
	assert_int_equal(firmware_checksum(mem->host + addr, len), 0);
	assert_true(addr + len <= GENERATION_ADDR);
	return mem->host + addr;
}

static void acpi_tables_of_the_largest_machine_fit_and_add_up(void **state)
{
	const struct guest_mem *mem = *state;
	const uint8_t *root = mem->host + ACPI_ADDR;
	unsigned devices = 0;

	acpi_write_tables(mem, VCPUS_MAX, VMM_DEVICES_MAX);
	assert_memory_equal(root, "RSD PTR ", 8);
	assert_true(firmware_checksum(root, 20) == 0 && firmware_checksum(root, 36) == 0);

	const uint8_t *xsdt = table_at(mem, root + 24, "XSDT");
	const uint8_t *dsdt = table_at(mem, table_at(mem, xsdt + 36, "FACP") + 140, "DSDT");

	assert_int_equal(number_at(table_at(mem, xsdt + 44, "APIC") + 4, 4),
			 44 + 8 * VCPUS_MAX + 12);
	for (size_t at = 0; at < number_at(dsdt + 4, 4); at++)
		devices += memcmp(dsdt + at, "LNRO0005", 8) == 0;
	assert_int_equal(devices, VMM_DEVICES_MAX);
}

static void mp_table_of_the_largest_machine_adds_up(void **state)
{
	const struct guest_mem *mem = *state;
	const uint8_t *pointer = mem->host + MP_TABLE_ADDR;
	size_t at = 44, cpus = 0;

	mp_write_table(mem, VCPUS_MAX);

	const uint8_t *table = mem->host + number_at(pointer + 4, 4);

	assert_true(memcmp(pointer, "_MP_", 4) == 0 && firmware_checksum(pointer, 16) == 0);
	for (size_t left = number_at(table + 34, 2); left > 0; left--, at += table[at] ? 8 : 20)
		cpus += table[at] == 0;
	assert_int_equal(cpus, VCPUS_MAX);
	assert_int_equal(number_at(table + 4, 2), at);
	assert_int_equal(firmware_checksum(table, at), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bzimage_lands_where_it_will_unpack_itself),
		TEST(bzimage_with_a_wrong_field_is_refused_with_the_reason),
		TEST(file_that_is_cut_or_no_kernel_is_told_what_was_expected),
		cmocka_unit_test(devices_go_ahead_of_inits_words),
		cmocka_unit_test(no_two_devices_share_a_pin),
		TEST(acpi_tables_of_the_largest_machine_fit_and_add_up),
		TEST(mp_table_of_the_largest_machine_adds_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
