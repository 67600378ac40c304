/* Guest RAM. The only code that turns a guest address into a host pointer. */
#pragma once

#include "common/error.h"

#define GUEST_PAGE KiB(4)

/* A guest's physical address. A struct, so that it cannot pass for a size or a host address. */
typedef struct {
	uint64_t raw;
} guest_addr_t;

#define GUEST_ADDR(value) ((guest_addr_t){ (value) })

struct guest_region {
	guest_addr_t start;
	uint64_t len;
	uint8_t *host;
};

/* One mapping on the host. The guest sees it in two regions if it reaches the hole for devices. */
struct guest_mem {
	uint8_t *host;
	uint64_t len;
	size_t region_count;
	struct guest_region region[2];
};

/* Maps `len` bytes of zeros, at guest address 0 and around [hole_start, hole_end). */
bool guest_mem_init(struct guest_mem *mem, uint64_t len, guest_addr_t hole_start,
		    guest_addr_t hole_end, struct error *err);
/*
 * For a guest that boots, where first touches are most of the time: each then brings 2 MiB, if the
 * host allows it. A clone is better off without, since it writes a little here and there.
 */
void guest_mem_prefer_huge_pages(const struct guest_mem *mem);

void guest_mem_release(struct guest_mem *mem);

/*
 * The host's view of [addr, addr + len), or NULL unless all of it lies in one region. A running
 * guest can change these bytes at any time, so copy them before you check them.
 */
void *guest_mem_view(const struct guest_mem *mem, guest_addr_t addr, uint64_t len);

/* Copies into the guest. False if the place is not RAM. */
bool guest_mem_write(const struct guest_mem *mem, guest_addr_t addr, const void *bytes, size_t len);
