/*
 * What a PC's firmware leaves between FIRMWARE_ADDR and 1 MiB, which `mem` must hold.
 *
 * Kernels differ in what they read. Debian's for clouds knows only ACPI. A small one may know only
 * the MP table, and then takes its virtio devices from the command line.
 */
#pragma once

#include "vmm/guest_mem.h"

void acpi_write_tables(const struct guest_mem *mem, unsigned vcpu_count, unsigned device_count);
void mp_write_table(const struct guest_mem *mem, unsigned vcpu_count);

/* The byte that makes these add up to 0. */
static inline uint8_t firmware_checksum(const void *bytes, size_t len)
{
	uint8_t sum = 0;

	for (size_t i = 0; i < len; i++)
		sum -= ((const uint8_t *)bytes)[i];
	return sum;
}
