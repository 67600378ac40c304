/* Writes as much of ACPI's machine language (ACPI 6.5, chapter 20) as a list of devices takes. */
#pragma once

#include "common/buf.h"

/* Each opens a block, and returns what aml_end() needs to close it. A name has 4 characters. */
size_t aml_scope(struct buf *aml, const char *path);
size_t aml_device(struct buf *aml, const char *name, const char *hardware_id);
size_t aml_method(struct buf *aml, const char *name, uint8_t argument_count);
void aml_end(struct buf *aml, size_t block);

void aml_name_number(struct buf *aml, const char *name, uint32_t number);
void aml_name_pair(struct buf *aml, const char *name, uint32_t first, uint32_t second);
void aml_notify(struct buf *aml, const char *device, uint8_t event);

/* What a device uses, as its _CRS. Whatever is 0 is left out. */
struct aml_resources {
	struct {
		uint32_t addr, len;
	} memory;
	struct {
		uint16_t first;
		uint8_t len;
	} ports[2];
	uint32_t irq; /* a rising edge */
};

void aml_resources(struct buf *aml, const struct aml_resources *resources);
