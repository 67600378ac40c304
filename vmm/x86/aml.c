#include "vmm/x86/aml.h"

#include <string.h>

enum opcode {
	OP_NAME = 0x08,
	OP_DWORD = 0x0c,
	OP_STRING = 0x0d,
	OP_SCOPE = 0x10,
	OP_BUFFER = 0x11,
	OP_PACKAGE = 0x12,
	OP_METHOD = 0x14,
	OP_EXTENDED = 0x5b,
	OP_DEVICE = 0x82,
	OP_NOTIFY = 0x86,
};

/* Section 6.4 */
enum { TAG_PORTS = 0x47, TAG_END = 0x79, TAG_MEMORY = 0x86, TAG_INTERRUPT = 0x89 };
enum { PORTS_DECODE_16 = 1, MEMORY_WRITABLE = 1, INTERRUPT_CONSUMED_ON_EDGE = 3 };

/* A block's length may be written in more bytes than it needs. These reach 1 MiB. */
#define LENGTH_BYTES 3

#define put(aml, ...) \
	buf_add(aml, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static void put_number(struct buf *aml, uint32_t number)
{
	put(aml, OP_DWORD);
	buf_add(aml, &number, sizeof(number));
}

static void put_name(struct buf *aml, const char *name)
{
	put(aml, OP_NAME);
	buf_add_text(aml, name);
}

static size_t begin(struct buf *aml, uint8_t opcode, const char *name)
{
	size_t block = aml->len + 1;

	put(aml, opcode);
	buf_extend(aml, LENGTH_BYTES);
	buf_add_text(aml, name);
	return block;
}

/* Section 20.2.4: how many bytes follow and the lowest four bits, then the rest. */
void aml_end(struct buf *aml, size_t block)
{
	size_t len = aml->len - block;
	uint8_t bytes[LENGTH_BYTES] = { (LENGTH_BYTES - 1) << 6 | (len & 0xf), (uint8_t)(len >> 4),
					(uint8_t)(len >> 12) };

	memcpy(aml->data + block, bytes, sizeof(bytes));
}

size_t aml_scope(struct buf *aml, const char *path)
{
	return begin(aml, OP_SCOPE, path);
}

size_t aml_device(struct buf *aml, const char *name, const char *hardware_id)
{
	put(aml, OP_EXTENDED);

	size_t block = begin(aml, OP_DEVICE, name);

	put_name(aml, "_HID");
	put(aml, OP_STRING);
	buf_add(aml, hardware_id, strlen(hardware_id) + 1);
	return block;
}

size_t aml_method(struct buf *aml, const char *name, uint8_t argument_count)
{
	size_t block = begin(aml, OP_METHOD, name);

	put(aml, argument_count);
	return block;
}

void aml_name_number(struct buf *aml, const char *name, uint32_t number)
{
	put_name(aml, name);
	put_number(aml, number);
}

void aml_name_pair(struct buf *aml, const char *name, uint32_t first, uint32_t second)
{
	put_name(aml, name);

	size_t package = begin(aml, OP_PACKAGE, "");

	put(aml, 2);
	put_number(aml, first);
	put_number(aml, second);
	aml_end(aml, package);
}

void aml_notify(struct buf *aml, const char *device, uint8_t event)
{
	put(aml, OP_NOTIFY);
	buf_add_text(aml, device);
	put_number(aml, event);
}

static void list_resources(struct buf *list, const struct aml_resources *resources)
{
	if (resources->memory.len > 0) {
		put(list, TAG_MEMORY, 1 + sizeof(resources->memory), 0, MEMORY_WRITABLE);
		buf_add(list, &resources->memory, sizeof(resources->memory));
	}
	for (size_t i = 0; i < ARRAY_LEN(resources->ports) && resources->ports[i].len > 0; i++) {
		uint16_t lowest_and_highest[] = { resources->ports[i].first,
						  resources->ports[i].first };

		put(list, TAG_PORTS, PORTS_DECODE_16);
		buf_add(list, lowest_and_highest, sizeof(lowest_and_highest));
		put(list, 1 /* the alignment */, resources->ports[i].len);
	}
	if (resources->irq > 0) {
		put(list, TAG_INTERRUPT, 2 + sizeof(resources->irq), 0, INTERRUPT_CONSUMED_ON_EDGE,
		    1);
		buf_add(list, &resources->irq, sizeof(resources->irq));
	}
	put(list, TAG_END, 0 /* no checksum */);
}

void aml_resources(struct buf *aml, const struct aml_resources *resources)
{
	scoped_buf list = { 0 };

	list_resources(&list, resources);
	put_name(aml, "_CRS");

	size_t buffer = begin(aml, OP_BUFFER, "");

	put_number(aml, (uint32_t)list.len);
	buf_add(aml, list.data, list.len);
	aml_end(aml, buffer);
}
