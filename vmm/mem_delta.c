#include "vmm/mem_delta.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/io.h"
#include "common/scope.h"
#include "vmm/outlet.h"
#include "vmm/pages.h"

/* Each may split another mapping in two, and vm.max_map_count is 65,530. */
#define MAPPED_RUNS_MAX 4096

/* A shorter run costs less to copy. */
#define MAPPED_PAGES_MIN 4

static const struct header {
	char magic[12];
	uint32_t version;
	uint32_t state_len, run_count;
} current = { "MAYFLY-DELTA", 1, 0, 0 };

struct run {
	uint32_t first, count;
};

struct mem_delta mem_delta_new(const struct guest_mem *mem)
{
	return (struct mem_delta){ mem, .pages = bitmap_new(mem->len / GUEST_PAGE),
				   .loaded = bitmap_new(mem->len / GUEST_PAGE) };
}

void mem_delta_release(struct mem_delta *delta)
{
	bitmap_release(&delta->pages);
	bitmap_release(&delta->loaded);
}

/* Where a file is mapped, the page becomes the file's again, which is as good as zeros. */
void mem_delta_forget(struct mem_delta *delta, uint8_t *bytes, size_t len)
{
	uint64_t offset = (uint64_t)(bytes - delta->mem->host);
	uint64_t first = ALIGN_UP(offset, GUEST_PAGE) / GUEST_PAGE;
	uint64_t end = (offset + len) / GUEST_PAGE;

	if (first >= end)
		return;
	madvise(delta->mem->host + first * GUEST_PAGE, (end - first) * GUEST_PAGE, MADV_DONTNEED);
	bitmap_set(&delta->pages, first, end - first, false);
}

static uint64_t end_of_runs(const struct header *header)
{
	return sizeof(*header) + header->state_len + header->run_count * sizeof(struct run);
}

static bool note_written(struct mem_delta *delta, int pagemap_fd, struct error *err)
{
	scoped_page_set touched = { 0 };

	if (!page_set_add_touched(&touched, delta->mem, pagemap_fd, err))
		return false;
	for (size_t i = 0; i < touched.count; i++)
		if (touched.run[i].use == PAGE_WRITTEN)
			bitmap_set(&delta->pages, touched.run[i].first, touched.run[i].count, true);
	return true;
}

/* Most of a huge page may never have been touched. */
static void leave_out_zeros(struct mem_delta *delta)
{
	for (struct bit_run run = { 0 }; bitmap_next_run(&delta->pages, &run);)
		for (uint64_t page = run.first; page < run.first + run.count; page++)
			if (all_zero(delta->mem->host + page * GUEST_PAGE, GUEST_PAGE))
				bitmap_set(&delta->pages, page, 1, false);
}

bool mem_delta_save(struct mem_delta *delta, int pagemap_fd, const struct state *state, int sock,
		    struct error *err)
{
	static const char padding[GUEST_PAGE];
	struct outlet outlet = { .sock = sock };
	struct header header = current;
	scoped_buf runs = { 0 };

	if (!note_written(delta, pagemap_fd, err))
		return false;
	if (delta->is_over_zeros)
		leave_out_zeros(delta);
	for (struct bit_run run = { 0 }; bitmap_next_run(&delta->pages, &run); header.run_count++)
		buf_add(&runs, &(struct run){ (uint32_t)run.first, (uint32_t)run.count },
			sizeof(struct run));
	header.state_len = (uint32_t)state->bytes.len;

	bool sent = outlet_add(&outlet, &header, sizeof(header), err) &&
		    outlet_add(&outlet, state->bytes.data, state->bytes.len, err) &&
		    outlet_add(&outlet, runs.data, runs.len, err) &&
		    outlet_add(&outlet, padding, -end_of_runs(&header) % GUEST_PAGE, err);

	for (struct bit_run run = { 0 }; sent && bitmap_next_run(&delta->pages, &run);)
		sent = outlet_add(&outlet, delta->mem->host + run.first * GUEST_PAGE,
				  run.count * GUEST_PAGE, err);
	return sent && outlet_flush(&outlet, err);
}

static bool read_header(struct header *header, const struct mem_delta *delta, int fd,
			struct error *err)
{
	if (!io_pread(fd, header, sizeof(*header), 0, err))
		return false;
	if (memcmp(header->magic, current.magic, sizeof(current.magic)) != 0)
		return fail_damaged(err, "its memory has no header");
	if (header->version != current.version)
		return fail_as(err, ERROR_CONFLICT,
			       "its memory has format %u, and this VMM reads %u", header->version,
			       current.version);
	return (header->state_len <= STATE_BYTES_MAX && header->run_count <= delta->pages.bits) ||
	       fail_damaged(err, "its memory has an impossible header");
}

/* A page that is mapped past the end of the file would be a SIGBUS. */
static bool check_runs(const struct mem_delta *delta, const struct header *header,
		       const struct run *runs, int fd, struct error *err)
{
	uint64_t end = 0, len = ALIGN_UP(end_of_runs(header), GUEST_PAGE);
	struct stat file;

	for (const struct run *run = runs; run < runs + header->run_count; run++) {
		if (run->first < end || (uint64_t)run->first + run->count > delta->pages.bits)
			return fail_damaged(err, "its pages are out of order or out of range");
		end = run->first + run->count;
		len += run->count * GUEST_PAGE;
	}
	return (fstat(fd, &file) == 0 && (uint64_t)file.st_size == len) ||
	       fail_damaged(err, "its memory has the wrong length");
}

static uint64_t shortest_to_map(const struct run *runs, size_t run_count)
{
	for (uint64_t shortest = MAPPED_PAGES_MIN;; shortest *= 2) {
		size_t count = 0;

		for (size_t i = 0; i < run_count; i++)
			count += runs[i].count >= shortest;
		if (count <= MAPPED_RUNS_MAX)
			return shortest;
	}
}

static bool map_run(uint8_t *place, size_t len, int fd, uint64_t offset, struct error *err)
{
	return mmap(place, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd,
		    (off_t)offset) != MAP_FAILED ||
	       fail_errno(err, "cannot map the saved memory");
}

static bool copy_run(uint8_t *place, size_t len, int fd, uint64_t offset, struct error *err)
{
	madvise(place, len, MADV_POPULATE_WRITE); /* which spares a fault for each page */
	return io_pread(fd, place, len, offset, err);
}

static bool place_runs(struct mem_delta *delta, const struct header *header, const struct run *runs,
		       int fd, bool share, struct error *err)
{
	uint64_t shortest = share ? shortest_to_map(runs, header->run_count) : UINT64_MAX;
	uint64_t offset = ALIGN_UP(end_of_runs(header), GUEST_PAGE);

	for (const struct run *run = runs; run < runs + header->run_count; run++) {
		uint8_t *place = delta->mem->host + run->first * GUEST_PAGE;
		size_t len = run->count * GUEST_PAGE;

		if (!(run->count >= shortest ? map_run : copy_run)(place, len, fd, offset, err))
			return false;
		bitmap_set(&delta->pages, run->first, run->count, true);
		bitmap_set(&delta->loaded, run->first, run->count, true);
		offset += len;
	}
	return true;
}

bool mem_delta_load(struct mem_delta *delta, int fd, bool share, struct state *state,
		    struct error *err)
{
	struct header header;

	if (!read_header(&header, delta, fd, err))
		return false;

	scoped_heap struct run *runs = xcalloc(header.run_count, sizeof(*runs));

	return io_pread(fd, buf_extend(&state->bytes, header.state_len), header.state_len,
			sizeof(header), err) &&
	       state_begin_load_bytes(state, err) &&
	       io_pread(fd, runs, header.run_count * sizeof(*runs),
			sizeof(header) + header.state_len, err) &&
	       check_runs(delta, &header, runs, fd, err) &&
	       place_runs(delta, &header, runs, fd, share, err);
}
