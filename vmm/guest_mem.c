#include "vmm/guest_mem.h"

#include <string.h>
#include <sys/mman.h>

/* Inaccessible, on either side of RAM, so that an overrun is a crash and no worse. */
#define GUARD KiB(64)

/* KVM maps one for the guest only if it has the same alignment in both. */
#define HUGE_PAGE MiB(2)

/* The slack is given back, so that the guards alone surround RAM. */
static uint8_t *reserve(uint64_t len)
{
	size_t reserved = len + 2 * GUARD + HUGE_PAGE;
	uint8_t *area =
		mmap(NULL, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	size_t slack = -((uintptr_t)area + GUARD) % HUGE_PAGE;

	if (area == MAP_FAILED)
		return NULL;
	if (slack > 0)
		munmap(area, slack);
	munmap(area + slack + len + 2 * GUARD, HUGE_PAGE - slack);
	return area + slack + GUARD;
}

bool guest_mem_init(struct guest_mem *mem, uint64_t len, guest_addr_t hole_start,
		    guest_addr_t hole_end, struct error *err)
{
	uint8_t *host = reserve(len);
	uint64_t low = MIN(len, hole_start.raw);

	if (!host)
		return fail_errno(err, "cannot map %lu MiB for the guest", len / MiB(1));

	*mem = (struct guest_mem){ .host = host, .len = len };
	mem->region[mem->region_count++] = (struct guest_region){ GUEST_ADDR(0), low, mem->host };
	if (len > low)
		mem->region[mem->region_count++] =
			(struct guest_region){ hole_end, len - low, mem->host + low };

	/* A clone touches scattered pages, and each would cost it a whole huge one. */
	madvise(mem->host, len, MADV_NOHUGEPAGE);
	return mprotect(mem->host, len, PROT_READ | PROT_WRITE) == 0 ||
	       fail_errno(err, "cannot map %lu MiB for the guest", len / MiB(1));
}

void guest_mem_prefer_huge_pages(const struct guest_mem *mem)
{
	madvise(mem->host, mem->len, MADV_HUGEPAGE);
}

void guest_mem_release(struct guest_mem *mem)
{
	if (mem->host)
		munmap(mem->host - GUARD, mem->len + 2 * GUARD);
	*mem = (struct guest_mem){ 0 };
}

void *guest_mem_view(const struct guest_mem *mem, guest_addr_t addr, uint64_t len)
{
	for (size_t i = 0; i < mem->region_count; i++) {
		const struct guest_region *region = &mem->region[i];
		uint64_t offset = addr.raw - region->start.raw; /* huge if below the start */

		if (offset < region->len && len <= region->len - offset)
			return region->host + offset;
	}
	return NULL;
}

bool guest_mem_write(const struct guest_mem *mem, guest_addr_t addr, const void *bytes, size_t len)
{
	void *view = guest_mem_view(mem, addr, len);

	if (view)
		memcpy(view, bytes, len);
	return view != NULL;
}
