/* The guest's physical addresses, ports and interrupts. */
#pragma once

#include "common/util.h"

/* What the first instruction needs. Linux copies all of it before it reuses this memory. */
#define GDT_ADDR 0x500
#define ZERO_PAGE_ADDR 0x7000
#define STACK_TOP_ADDR 0x9000
#define PAGE_TABLES_ADDR 0x9000 /* three pages */
#define SEED_ADDR 0x1f000
#define CMDLINE_ADDR 0x20000
#define DEVICE_TREE_ADDR 0x30000
#define DEVICE_TREE_BYTES KiB(16)

/* A PC has no RAM between these two. */
#define LOW_RAM_END 0x9fc00
#define HIGH_RAM_START MiB(1)

/* What firmware leaves there, on a BOARD_PC. Linux searches for the two kinds of table. */
#define FIRMWARE_ADDR 0xe0000
#define ACPI_ADDR FIRMWARE_ADDR
#define GENERATION_ADDR 0xef000
#define MP_TABLE_ADDR 0xf0000
#define RESET_VECTOR_ADDR 0xffff0

/* Nor is there RAM between these. */
#define DEVICE_HOLE_START GiB(3)
#define DEVICE_HOLE_END GiB(4)

#define VIRTIO_ADDR 0xd0000000
#define PVPANIC_ADDR 0xd1000000
#define IOAPIC_ADDR 0xfec00000
#define LAPIC_ADDR 0xfee00000
#define KVM_TSS_ADDR 0xfffbd000 /* three pages that KVM needs on Intel */

#define KEYBOARD_DATA_PORT 0x60
#define KEYBOARD_PORT 0x64
#define RTC_PORT 0x70
#define RTC_PORTS 2 /* the index, then the data */
#define SERIAL_PORT 0x3f8
#define SLEEP_PORT 0x600

/* What the guest writes to those to reboot, and to power off. */
#define KEYBOARD_RESETS_CPU 0xfe
#define SLEEP_TYPE_OFF 5

#define KEYBOARD_IRQ 1
#define SERIAL_IRQ 4
#define GENERATION_IRQ 13
#define VIRTIO_FIRST_IRQ 16 /* the I/O APIC's pins that the PIC does not share */
