#include "vmm/working_set.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "common/scope.h"
#include "common/vmm_protocol.h"
#include "vmm/mem_layer.h"

/* Linux 6.11 added this, and older headers lack it. */
#ifndef KVM_PRE_FAULT_MEMORY
struct kvm_pre_fault_memory {
	__u64 gpa, size, flags, padding[5];
};
#define KVM_PRE_FAULT_MEMORY _IOWR(KVMIO, 0xd5, struct kvm_pre_fault_memory)
#endif

/*
 * When Linux looks for free pages to report, it reads here and there in its table of all pages, and
 * the host maps the neighbours too. That is 1/64 of RAM, at the very top, which no task needs.
 */
#define READ_PAGES_MAX (MiB(24) / GUEST_PAGE)

#define COMPARED_PAGES 8

bool working_set_save(const struct guest_mem *mem, int pagemap_fd, int fd, struct error *err)
{
	scoped_page_set touched = { 0 };

	if (!page_set_add_touched(&touched, mem, pagemap_fd, err))
		return fail_context(err, "the working set");
	page_set_limit(&touched, PAGE_READ, READ_PAGES_MAX);
	return page_set_write(&touched, fd, err) || fail_context(err, "the working set");
}

/* Fills in the host's page tables, copying the pages that will be written. Linux 5.14. */
static bool map_for_host(const struct guest_mem *mem, const struct page_run *run)
{
	return madvise(mem->host + run->first * GUEST_PAGE, run->count * GUEST_PAGE,
		       run->use == PAGE_WRITTEN ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

/* Fills in the nested page tables from the host's. */
static bool map_for_guest(const struct guest_mem *mem, int vcpu_fd, const struct page_run *run)
{
	uint8_t *start = mem->host + run->first * GUEST_PAGE,
		*end = start + run->count * GUEST_PAGE;

	for (size_t i = 0; i < mem->region_count; i++) {
		const struct guest_region *region = &mem->region[i];
		uint8_t *from = MAX(start, region->host),
			*to = MIN(end, region->host + region->len);
		struct kvm_pre_fault_memory range = {
			.gpa = region->start.raw + (uint64_t)(from - region->host),
			.size = from < to ? (uint64_t)(to - from) : 0,
		};

		while (range.size > 0) /* KVM moves the range on by what it has done */
			if (ioctl(vcpu_fd, KVM_PRE_FAULT_MEMORY, &range) < 0 && errno != EINTR)
				return false;
	}
	return true;
}

bool working_set_map(struct page_set *set, const struct guest_mem *mem, const struct kvm *kvm,
		     int fd, struct error *err)
{
	if (lseek(fd, 0, SEEK_END) == 0)
		return true;
	if (!page_set_read(set, mem, fd, err))
		return fail_context(err, "the working set");

	/*
	 * A tenant's template chose them, and a spare VM holds these copies before it is admitted.
	 */
	page_set_limit(set, PAGE_WRITTEN, MiB(VMM_WORKING_SET_COPIED_MIB) / GUEST_PAGE);

	/* A kernel that cannot do either leaves the guest to fault the pages in. */
	for (size_t i = 0; i < set->count && map_for_host(mem, &set->run[i]);)
		i++;
	for (size_t i = 0; i < set->count && map_for_guest(mem, kvm->vcpu_fd[0], &set->run[i]);)
		i++;
	return true;
}

/* Frees those of `count` pages that equal the layer's, in as few calls as it can. */
static void give_back_equal(const struct guest_mem *mem, int layer_fd, uint64_t first,
			    uint64_t count)
{
	uint8_t original[COMPARED_PAGES][GUEST_PAGE], *own = mem->host + first * GUEST_PAGE;

	if (!mem_layer_read(layer_fd, first, count, original))
		return;
	for (uint64_t start = 0, end = 0; start < count; start = ++end) {
		while (end < count &&
		       memcmp(own + end * GUEST_PAGE, original[end], GUEST_PAGE) == 0)
			end++;
		if (end > start)
			madvise(own + start * GUEST_PAGE, (end - start) * GUEST_PAGE,
				MADV_DONTNEED);
	}
}

void working_set_give_back(const struct page_set *set, const struct guest_mem *mem, int layer_fd,
			   const struct bitmap *overlaid)
{
	scoped_bitmap copied = bitmap_new(overlaid->bits);

	for (size_t i = 0; i < set->count; i++)
		if (set->run[i].use == PAGE_WRITTEN)
			bitmap_set(&copied, set->run[i].first, set->run[i].count, true);
	bitmap_set_all(&copied, overlaid, false);
	for (struct bit_run run = { 0 }; bitmap_next_run(&copied, &run);)
		for (uint64_t done = 0; done < run.count; done += COMPARED_PAGES)
			give_back_equal(mem, layer_fd, run.first + done,
					MIN(run.count - done, COMPARED_PAGES));
}
