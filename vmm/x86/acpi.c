/* ACPI 6.5's tables (section 5.2) for a machine of "reduced hardware": it has no chipset. */
#include <stdio.h>
#include <string.h>

#include "vmm/arch.h"
#include "vmm/virtio/mmio.h"
#include "vmm/x86/aml.h"
#include "vmm/x86/firmware.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/serial.h"

#define PACKED __attribute__((packed))
#define MAKER \
	{ \
		'M', 'A', 'Y', 'F', 'L', 'Y' \
	}
#define TABLE_ALIGNMENT 64

enum { SPACE_PORTS = 1, ACCESS_BY_BYTE = 1 };
enum { BOOT_HAS_I8042 = 1 << 1, BOOT_HAS_NO_VGA = 1 << 2 };
enum { FIXED_HAS_NO_BUTTONS = 3 << 4, FIXED_CAN_RESET = 1 << 10, FIXED_IS_REDUCED = 1 << 20 };
enum { ENTRY_LAPIC, ENTRY_IOAPIC, LAPIC_ENABLED = 1, MADT_HAS_PIC = 1 };
enum { EVENT_NEW_GENERATION = 0x80 };

struct PACKED root_pointer {
	char signature[8];
	uint8_t first_checksum;
	char maker[6];
	uint8_t revision;
	uint32_t rsdt, len;
	uint64_t xsdt;
	uint8_t checksum, reserved[3];
};

struct PACKED header {
	char signature[4];
	uint32_t len;
	uint8_t revision, checksum;
	char maker[6], model[8];
	uint32_t model_revision;
	char compiler[4];
	uint32_t compiler_revision;
};

struct PACKED address {
	uint8_t space, bits, first_bit, access;
	uint64_t at;
};

/* After its header. The gaps are a chipset's registers. */
struct PACKED fadt {
	uint8_t gap_36[73];
	uint16_t boot_flags;
	uint8_t gap_111;
	uint32_t flags;
	struct address reset;
	uint8_t reset_value;
	uint8_t gap_129[11];
	uint64_t dsdt;
	uint8_t gap_148[96];
	struct address sleep_control, sleep_status;
	uint64_t hypervisor;
};

_Static_assert(sizeof(struct header) + sizeof(struct fadt) == 276, "table 5.9");

struct PACKED lapic_entry {
	uint8_t type, len, processor, apic_id;
	uint32_t flags;
};

struct PACKED ioapic_entry {
	uint8_t type, len, id, reserved;
	uint32_t addr, first_irq;
};

/* Where the next table goes. The largest machine's take a few KiB. */
struct shelf {
	const struct guest_mem *mem;
	uint64_t next;
};

static uint64_t add_table(struct shelf *shelf, const char signature[4], uint8_t revision,
			  const void *body, size_t len)
{
	struct header header = { .len = (uint32_t)(sizeof(header) + len),
				 .revision = revision,
				 .maker = MAKER,
				 .model = MAKER,
				 .compiler = { 'M', 'F', 'L', 'Y' } };
	uint64_t addr = ALIGN_UP(shelf->next, TABLE_ALIGNMENT);

	memcpy(header.signature, signature, sizeof(header.signature));
	header.checksum = (uint8_t)(firmware_checksum(&header, sizeof(header)) +
				    firmware_checksum(body, len));
	guest_mem_write(shelf->mem, GUEST_ADDR(addr), &header, sizeof(header));
	guest_mem_write(shelf->mem, GUEST_ADDR(addr + sizeof(header)), body, len);
	shelf->next = addr + header.len;
	return addr;
}

static void describe_device(struct buf *aml, const char *name, const char *hardware_id,
			    uint32_t number, const struct aml_resources *resources)
{
	size_t device = aml_device(aml, name, hardware_id);

	aml_name_number(aml, "_UID", number);
	aml_resources(aml, resources);
	aml_end(aml, device);
}

/* A number that changes when a snapshot is loaded, and the interrupt that says so. */
static void describe_generation(struct buf *aml)
{
	size_t counter = aml_device(aml, "VGEN", "VMGENCTR");

	aml_name_pair(aml, "ADDR", GENERATION_ADDR, 0);
	aml_end(aml, counter);

	size_t events = aml_device(aml, "GED_", "ACPI0013");

	aml_resources(aml, &(struct aml_resources){ .irq = GENERATION_IRQ });

	size_t method = aml_method(aml, "_EVT", 1);

	aml_notify(aml, "VGEN", EVENT_NEW_GENERATION);
	aml_end(aml, method);
	aml_end(aml, events);
}

/* With reduced hardware, Linux routes not even the oldest interrupts unless they are named here. */
static uint64_t add_dsdt(struct shelf *shelf, unsigned device_count)
{
	static const struct aml_resources serial = { .ports = { { SERIAL_PORT, SERIAL_PORTS } },
						     .irq = SERIAL_IRQ };
	static const struct aml_resources keyboard = {
		.ports = { { KEYBOARD_DATA_PORT, 1 }, { KEYBOARD_PORT, 1 } }, .irq = KEYBOARD_IRQ
	};
	static const struct aml_resources rtc = { .ports = { { RTC_PORT, RTC_PORTS } } };
	scoped_buf aml = { 0 };
	size_t bus = aml_scope(&aml, "\\_SB_");

	describe_device(&aml, "COM1", "PNP0501", 0, &serial);
	describe_device(&aml, "KBD_", "PNP0303", 0, &keyboard);
	describe_device(&aml, "RTC_", "PNP0B00", 0, &rtc);
	describe_generation(&aml);
	for (unsigned i = 0; i < device_count; i++) {
		struct device_slot slot = board_slot(BOARD_PC, i);
		struct aml_resources virtio = { { (uint32_t)slot.addr.raw, VIRTIO_MMIO_BYTES },
						.irq = slot.irq };
		char name[5];

		snprintf(name, sizeof(name), "VI%02X", (uint8_t)i);
		describe_device(&aml, name, "LNRO0005", i, &virtio);
	}
	aml_end(&aml, bus);
	aml_name_pair(&aml, "_S5_", SLEEP_TYPE_OFF, 0);
	return add_table(shelf, "DSDT", 2, aml.data, aml.len);
}

static struct address port(uint16_t number)
{
	return (struct address){ SPACE_PORTS, 8, 0, ACCESS_BY_BYTE, number };
}

static uint64_t add_fadt(struct shelf *shelf, uint64_t dsdt)
{
	struct fadt fadt = {
		.boot_flags = BOOT_HAS_I8042 | BOOT_HAS_NO_VGA,
		.flags = FIXED_HAS_NO_BUTTONS | FIXED_CAN_RESET | FIXED_IS_REDUCED,
		.reset = port(KEYBOARD_PORT),
		.reset_value = KEYBOARD_RESETS_CPU,
		.dsdt = dsdt,
		.sleep_control = port(SLEEP_PORT),
		.sleep_status = port(SLEEP_PORT),
	};

	return add_table(shelf, "FACP", 6, &fadt, sizeof(fadt));
}

static uint64_t add_madt(struct shelf *shelf, unsigned vcpu_count)
{
	uint32_t start[] = { LAPIC_ADDR, MADT_HAS_PIC };
	struct ioapic_entry ioapic = { ENTRY_IOAPIC, sizeof(ioapic), .addr = IOAPIC_ADDR };
	scoped_buf body = { 0 };

	buf_add(&body, start, sizeof(start));
	for (uint8_t id = 0; id < (uint8_t)vcpu_count; id++) {
		struct lapic_entry lapic = { ENTRY_LAPIC, sizeof(lapic), id, id, LAPIC_ENABLED };

		buf_add(&body, &lapic, sizeof(lapic));
	}
	buf_add(&body, &ioapic, sizeof(ioapic));
	return add_table(shelf, "APIC", 6, body.data, body.len);
}

void acpi_write_tables(const struct guest_mem *mem, unsigned vcpu_count, unsigned device_count)
{
	struct root_pointer root = { .signature = { 'R', 'S', 'D', ' ', 'P', 'T', 'R', ' ' },
				     .maker = MAKER,
				     .revision = 2,
				     .len = sizeof(root) };
	struct shelf shelf = { mem, ACPI_ADDR + sizeof(root) };
	uint64_t tables[2];

	tables[0] = add_fadt(&shelf, add_dsdt(&shelf, device_count));
	tables[1] = add_madt(&shelf, vcpu_count);
	root.xsdt = add_table(&shelf, "XSDT", 1, tables, sizeof(tables));
	root.first_checksum = firmware_checksum(&root, offsetof(struct root_pointer, len));
	root.checksum = firmware_checksum(&root, sizeof(root));
	guest_mem_write(mem, GUEST_ADDR(ACPI_ADDR), &root, sizeof(root));
}
