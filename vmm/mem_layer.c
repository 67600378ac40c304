#include "vmm/mem_layer.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/io.h"
#include "vmm/bitmap.h"
#include "vmm/state.h"

/* Each costs every clone an mmap(). The zeros that joining them takes in are shared by all. */
#define EXTENTS_MAX 32
#define PAGES_OFFSET GUEST_PAGE

static void mark(struct bitmap *pages, const struct page_set *set)
{
	for (size_t i = 0; set && i < set->count; i++)
		bitmap_set(pages, set->run[i].first, set->run[i].count, true);
}

bool mem_layer_save(const struct guest_mem *mem, const struct page_set *extents, int pagemap_fd,
		    int fd, struct error *err)
{
	scoped_page_set touched = { 0 };
	scoped_page_set used = { 0 };
	scoped_bitmap pages = bitmap_new(mem->len / GUEST_PAGE);

	if (!page_set_add_touched(&touched, mem, pagemap_fd, err))
		return false;
	mark(&pages, &touched);
	mark(&pages, extents);
	for (struct bit_run run = { 0 }; bitmap_next_run(&pages, &run);)
		for (uint64_t page = run.first; page < run.first + run.count; page++)
			if (!all_zero(mem->host + page * GUEST_PAGE, GUEST_PAGE))
				page_set_add(&used, (uint32_t)page, PAGE_WRITTEN);
	for (size_t i = 0; i < used.count; i++) {
		uint64_t start = used.run[i].first * GUEST_PAGE;

		if (!io_pwrite(fd, mem->host + start, used.run[i].count * GUEST_PAGE,
			       PAGES_OFFSET + start, err))
			return fail_context(err, "the snapshot's memory");
	}
	page_set_coarsen(&used, EXTENTS_MAX);
	return page_set_write(&used, fd, err) || fail_context(err, "the snapshot's memory");
}

bool mem_layer_map(const struct guest_mem *mem, int fd, struct page_set *extents, struct error *err)
{
	struct stat file;

	if (!page_set_read(extents, mem, fd, err))
		return fail_context(err, "the snapshot's memory");
	if (extents->count > EXTENTS_MAX)
		return fail_damaged(err, "its memory has too many extents");
	if (fstat(fd, &file) < 0)
		return fail_errno(err, "cannot measure the snapshot's memory");

	for (size_t i = 0; i < extents->count; i++) {
		uint64_t start = extents->run[i].first * GUEST_PAGE;
		uint64_t len = extents->run[i].count * GUEST_PAGE;

		if (PAGES_OFFSET + start + len > (uint64_t)file.st_size)
			return fail_damaged(err, "its memory is cut short");
		if (mmap(mem->host + start, len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd,
			 (off_t)(PAGES_OFFSET + start)) == MAP_FAILED)
			return fail_errno(err, "cannot map the snapshot's memory");
	}
	return true;
}

/* A read that comes up short has met the file's end, and zeros follow. */
bool mem_layer_read(int fd, uint64_t first, uint64_t count, void *pages)
{
	size_t len = count * GUEST_PAGE, done = 0;
	ssize_t got = 0;

	while (done < len && (got = pread(fd, (char *)pages + done, len - done,
					  (off_t)(PAGES_OFFSET + first * GUEST_PAGE + done))) > 0)
		done += (size_t)got;
	memset((char *)pages + done, 0, len - done);
	return got >= 0;
}
