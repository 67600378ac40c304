/* Intel's MultiProcessor Specification 1.4, chapter 4. Every field is aligned as it stands. */
#include <linux/kvm.h>

#include "common/buf.h"
#include "vmm/x86/firmware.h"
#include "vmm/x86/layout.h"

#define SPECIFICATION 4
#define LAPIC_VERSION 0x14
#define IOAPIC_VERSION 0x11
#define IOAPIC_ID 0
#define EVERY_LAPIC 0xff

enum { ENTRY_CPU, ENTRY_BUS, ENTRY_IOAPIC, ENTRY_IOAPIC_PIN, ENTRY_LAPIC_PIN };
enum { IS_ENABLED = 1, IS_FIRST_CPU = 2 };
enum { SIGNAL_VECTORED, SIGNAL_NMI, SIGNAL_FROM_PIC = 3 };

struct pointer {
	char signature[4];
	uint32_t table;
	uint8_t paragraphs, specification, checksum, features[5];
};

struct header {
	char signature[4];
	uint16_t len;
	uint8_t specification, checksum;
	char maker[8], model[12];
	uint32_t maker_table;
	uint16_t maker_table_len, entry_count;
	uint32_t lapic_addr, extension;
};

struct cpu {
	uint8_t type, apic_id, apic_version, flags;
	uint32_t signature, features, reserved[2];
};

struct bus {
	uint8_t type, id;
	char name[6];
};

struct ioapic {
	uint8_t type, id, version, flags;
	uint32_t addr;
};

struct pin {
	uint8_t type, signal;
	uint16_t flags; /* 0: as the bus has it, which for ISA is a rising edge */
	uint8_t bus, irq, apic_id, number;
};

struct entries {
	struct buf bytes;
	uint16_t count;
};

#define add(entries, type, ...) \
	(buf_add(&(entries)->bytes, &(type){ __VA_ARGS__ }, sizeof(type)), (entries)->count++)

/* KVM wires each interrupt to the pin of its number, the PIT's too. */
static void list_entries(struct entries *entries, unsigned vcpu_count)
{
	for (uint8_t id = 0; id < (uint8_t)vcpu_count; id++)
		add(entries, struct cpu, ENTRY_CPU, id, LAPIC_VERSION,
		    .flags = id == 0 ? IS_ENABLED | IS_FIRST_CPU : IS_ENABLED);
	add(entries, struct bus, ENTRY_BUS, 0, "ISA   ");
	add(entries, struct ioapic, ENTRY_IOAPIC, IOAPIC_ID, IOAPIC_VERSION, IS_ENABLED,
	    IOAPIC_ADDR);
	for (uint8_t irq = 0; irq < KVM_IOAPIC_NUM_PINS; irq++)
		add(entries, struct pin, ENTRY_IOAPIC_PIN, SIGNAL_VECTORED, .irq = irq,
		    .apic_id = IOAPIC_ID, .number = irq);
	add(entries, struct pin, ENTRY_LAPIC_PIN, SIGNAL_FROM_PIC, .apic_id = 0, .number = 0);
	add(entries, struct pin, ENTRY_LAPIC_PIN, SIGNAL_NMI, .apic_id = EVERY_LAPIC, .number = 1);
}

void mp_write_table(const struct guest_mem *mem, unsigned vcpu_count)
{
	struct pointer pointer = { "_MP_", MP_TABLE_ADDR + sizeof(pointer), 1,
				   .specification = SPECIFICATION };
	struct header header = { "PCMP", .specification = SPECIFICATION, .maker = "MAYFLY  ",
				 .model = "VM          ", .lapic_addr = LAPIC_ADDR };
	struct entries entries = { 0 };

	list_entries(&entries, vcpu_count);
	header.len = (uint16_t)(sizeof(header) + entries.bytes.len);
	header.entry_count = entries.count;
	header.checksum = (uint8_t)(firmware_checksum(&header, sizeof(header)) +
				    firmware_checksum(entries.bytes.data, entries.bytes.len));
	pointer.checksum = firmware_checksum(&pointer, sizeof(pointer));
	guest_mem_write(mem, GUEST_ADDR(MP_TABLE_ADDR), &pointer, sizeof(pointer));
	guest_mem_write(mem, GUEST_ADDR(pointer.table), &header, sizeof(header));
	guest_mem_write(mem, GUEST_ADDR(pointer.table + sizeof(header)), entries.bytes.data,
			entries.bytes.len);
	buf_release(&entries.bytes);
}
