/* What a guest has changed of its memory, and the balloon that takes from that. */
#include <fcntl.h>
#include <linux/virtio_balloon.h>
#include <sys/mman.h>

#include "tests/unit/driver.h"
#include "tests/unit/saving.h"
#include "tests/unit/test.h"
#include "vmm/mem_layer.h"
#include "vmm/pages.h"
#include "vmm/virtio/balloon.h"
#include "vmm/working_set.h"

#define PAGES 30000
#define STOCK_PAGES 100
#define HEADER_BYTES 24
#define STATE_BYTES 16
#define REPORTS 2 /* the balloon's queue */

struct guest {
	struct guest_mem mem;
	struct mem_delta delta;
	int pagemap_fd;
	struct error err;
};

static uint8_t *page_of(const struct guest_mem *mem, size_t page)
{
	return mem->host + page * GUEST_PAGE;
}

static int open_pagemap(void)
{
	return open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
}

/* On a stock layer that begins with the pattern. */
static struct guest *guest_new(void)
{
	struct guest *guest = NEW(struct guest);
	scoped_fd int stock_fd = file_with(NULL, 0);
	scoped_page_set extents = { 0 };

	must(guest_mem_init(&guest->mem, PAGES * GUEST_PAGE, GUEST_ADDR(GiB(3)), GUEST_ADDR(GiB(4)),
			    &guest->err));
	guest->pagemap_fd = open_pagemap();
	guest->delta = mem_delta_new(&guest->mem);
	pattern_fill(guest->mem.host, STOCK_PAGES * GUEST_PAGE, 0);
	must(mem_layer_save(&guest->mem, NULL, guest->pagemap_fd, stock_fd, &guest->err) &&
	     mem_layer_map(&guest->mem, stock_fd, &extents, &guest->err));
	return guest;
}

static void guest_free(struct guest *guest)
{
	mem_delta_release(&guest->delta);
	guest_mem_release(&guest->mem);
	close(guest->pagemap_fd);
	free(guest);
}

DEFINE_SCOPED(guest, guest_free);

static int save(struct mem_delta *delta, int pagemap_fd)
{
	scoped_state saved = { 0 };
	struct saving saving;
	struct error err;

	state_begin_save(&saved);
	saving_begin(&saving);
	assert_true(mem_delta_save(delta, pagemap_fd, &saved, saving.sock, &err));
	return saving_end(&saving);
}

static bool load(struct guest *guest, int fd, bool share)
{
	scoped_state loaded = { 0 };

	return mem_delta_load(&guest->delta, fd, share, &loaded, &guest->err) &&
	       state_end_load(&loaded, &guest->err);
}

/* For so few runs that the header is one page. */
static uint64_t pages_saved(struct mem_delta *delta)
{
	scoped_fd int pagemap_fd = open_pagemap();
	scoped_fd int fd = save(delta, pagemap_fd);

	return file_size(fd) / GUEST_PAGE - 1;
}

static struct guest *clone_of(struct guest *guest, bool share)
{
	scoped_fd int fd = save(&guest->delta, guest->pagemap_fd);
	struct guest *clone = guest_new();

	assert_true(load(clone, fd, share));
	return clone;
}

static void expect_equal(const struct guest *a, const struct guest *b)
{
	assert_true(memcmp(a->mem.host, b->mem.host, a->mem.len) == 0);
}

static void page_that_was_freed_and_zeroed_over_a_delta_is_not_given_back(NO_STATE)
{
	const uint32_t first = 2 * STOCK_PAGES, count = 16;
	scoped(guest) *parent = guest_new();
	scoped_fd int layer_fd = file_with(NULL, 0); /* which has zeros there */
	scoped_page_set copied = { 0 };

	memset(page_of(&parent->mem, first), 'd', count * GUEST_PAGE);

	scoped(guest) *fork = clone_of(parent, true);
	uint8_t *page = page_of(&fork->mem, first);

	page_set_add(&copied, first, PAGE_WRITTEN);
	mem_delta_forget(&fork->delta, page, GUEST_PAGE);
	memset(page, 0, GUEST_PAGE);
	working_set_give_back(&copied, &fork->mem, layer_fd, &fork->delta.loaded);
	assert_true(all_zero(page, GUEST_PAGE));
}

static void guest_that_booted_on_huge_pages_saves_only_what_it_wrote(NO_STATE)
{
	struct guest_mem mem;
	struct error err;

	must(guest_mem_init(&mem, MiB(8), GUEST_ADDR(GiB(3)), GUEST_ADDR(GiB(4)), &err));
	assert_int_equal((uintptr_t)mem.host % MiB(2), 0);
	guest_mem_prefer_huge_pages(&mem);

	struct mem_delta delta = mem_delta_new(&mem);

	delta.is_over_zeros = true;
	memset(mem.host, 0, MiB(4));
	page_of(&mem, 3)[GUEST_PAGE - 1] = *page_of(&mem, 700) = 1;
	assert_int_equal(pages_saved(&delta), 2);
	mem_delta_release(&delta);
	guest_mem_release(&mem);
}

static void each_generation_holds_all_changes_and_nothing_else(NO_STATE)
{
	scoped(guest) *model = guest_new();
	scoped(guest) *guest = guest_new();
	uint64_t seed = 1;

	for (uint8_t generation = 1; generation <= 12; generation++) {
		for (int i = 0; i < 4; i++) {
			size_t first = random_below(&seed, 3 * STOCK_PAGES);
			size_t len = (1 + random_below(&seed, 12)) * GUEST_PAGE;

			memset(page_of(&model->mem, first), generation % 4 * generation, len);
			memset(page_of(&guest->mem, first), generation % 4 * generation, len);
		}

		scoped(guest) *parent = guest;

		guest = clone_of(parent, generation % 3 != 0);
		assert_int_equal(pages_saved(&guest->delta), pages_saved(&model->delta));
	}
	expect_equal(guest, model);
	assert_in_range(pages_saved(&guest->delta), 1, 3 * STOCK_PAGES + 12);
}

static size_t count_written(const struct guest *guest)
{
	scoped_page_set touched = { 0 };
	struct error err;
	size_t count = 0;

	assert_true(page_set_add_touched(&touched, &guest->mem, guest->pagemap_fd, &err));
	for (size_t i = 0; i < touched.count; i++)
		count += touched.run[i].use == PAGE_WRITTEN ? touched.run[i].count : 0;
	return count;
}

static void clones_share_long_runs_and_copy_short_ones(NO_STATE)
{
	scoped(guest) *parent = guest_new();

	memset(page_of(&parent->mem, 50), 1, 200 * GUEST_PAGE);
	*page_of(&parent->mem, 1) = *page_of(&parent->mem, PAGES - 1) = 1;

	scoped(guest) *sharer = clone_of(parent, true);
	scoped(guest) *loner = clone_of(parent, false);

	assert_int_equal(count_written(sharer), 2);
	assert_int_equal(count_written(loner), 202);
	expect_equal(sharer, parent);
	expect_equal(loner, parent);
}

static void of_very_many_runs_only_the_longest_are_mapped(NO_STATE)
{
	enum { RUNS = 5000, LONG = 100 };
	scoped(guest) *parent = guest_new();

	for (size_t run = 0; run < RUNS; run++)
		memset(page_of(&parent->mem, run * 5), 1, 4 * GUEST_PAGE);
	memset(page_of(&parent->mem, PAGES - LONG), 2, LONG * GUEST_PAGE);

	scoped(guest) *clone = clone_of(parent, true);

	assert_int_equal(count_written(clone), 4 * RUNS);
	expect_equal(clone, parent);
}

/* A copy of pagemap's entries can be read, but has no ioctl. */
static void kernel_that_cannot_scan_gives_the_same_delta(NO_STATE)
{
	scoped(guest) *guest = guest_new();
	scoped_heap uint64_t *entries = xcalloc(PAGES, sizeof(*entries));
	uint64_t offset = (uintptr_t)guest->mem.host / GUEST_PAGE * sizeof(*entries);
	scoped_fd int copy_fd = file_with(NULL, 0);

	for (size_t page = 0; page < PAGES; page += 29)
		*page_of(&guest->mem, page) = 1;
	assert_true(*page_of(&guest->mem, 1) + *page_of(&guest->mem, PAGES - 1) < 256);
	must(io_pread(guest->pagemap_fd, entries, PAGES * sizeof(*entries), offset, &guest->err) &&
	     io_pwrite(copy_fd, entries, PAGES * sizeof(*entries), offset, &guest->err));

	scoped_fd int read_fd = save(&guest->delta, copy_fd);

	bitmap_set(&guest->delta.pages, 0, PAGES, false);

	scoped_fd int scanned_fd = save(&guest->delta, guest->pagemap_fd);

	assert_int_equal(file_size(read_fd), file_size(scanned_fd));
	assert_int_equal(bitmap_count(&guest->delta.pages), PAGES / 29 + 1);
}

static void forgotten_pages_are_not_saved_until_they_are_written_again(NO_STATE)
{
	scoped(guest) *parent = guest_new();

	memset(page_of(&parent->mem, 50), 1, 200 * GUEST_PAGE);

	scoped(guest) *clone = clone_of(parent, true);

	mem_delta_forget(&clone->delta, page_of(&clone->mem, 60), 150 * GUEST_PAGE);
	assert_int_equal(*page_of(&clone->mem, 70), 1);
	assert_int_equal(pages_saved(&clone->delta), 50);
	*page_of(&clone->mem, 70) = 1;
	assert_int_equal(pages_saved(&clone->delta), 51);
}

static void damaged_delta_is_refused(NO_STATE)
{
	enum { RUNS = HEADER_BYTES + STATE_BYTES };
	static const struct {
		off_t offset;
		uint32_t value;
		enum error_kind kind;
	} flaws[] = {
		{ 0, 0, ERROR_INTERNAL },
		{ 12, 999, ERROR_CONFLICT }, /* its version */
		{ 16, UINT32_MAX, ERROR_INTERNAL },
		{ 20, UINT32_MAX, ERROR_INTERNAL },
		{ HEADER_BYTES + 12, 999, ERROR_CONFLICT }, /* its state's */
		{ RUNS + 4, 2, ERROR_INTERNAL },	    /* past the end of the file */
		{ RUNS + 8, 0, ERROR_INTERNAL },
		{ RUNS + 8, PAGES, ERROR_INTERNAL },
		{ RUNS + 12, UINT32_MAX, ERROR_INTERNAL },
	};
	scoped(guest) *parent = guest_new();

	*page_of(&parent->mem, 0) = *page_of(&parent->mem, 10) = 1;
	for (size_t i = 0; i < ARRAY_LEN(flaws); i++) {
		scoped_fd int fd = save(&parent->delta, parent->pagemap_fd);
		scoped(guest) *clone = guest_new();

		assert_int_equal(pwrite(fd, &flaws[i].value, 4, flaws[i].offset), 4);
		assert_false(load(clone, fd, true));
		assert_int_equal(clone->err.kind, flaws[i].kind);
	}
}

static void save_fails_once_the_daemon_is_gone(NO_STATE)
{
	scoped(guest) *guest = guest_new();
	scoped_state saved = { 0 };
	int other;
	scoped_fd int sock = socket_pair(&other);

	close(other);
	assert_false(mem_delta_save(&guest->delta, guest->pagemap_fd, &saved, sock, &guest->err));
	assert_int_equal(guest->err.kind, ERROR_CLOSED);
}

static struct driver *new_balloon(void)
{
	struct driver *driver = driver_new(VIRTQ_SIZE_MAX);

	driver->device = driver_stock_balloon(driver);
	driver_restart(driver, driver->device->features);
	memset(driver->mem.host, 1, MiB(8));
	return driver;
}

static void offer(struct driver *driver, unsigned queue, const struct buffer *buffers, size_t count)
{
	struct vring_used_elem used;

	ring_add(&driver->ring[queue], buffers, count);
	driver_kick(driver, queue);
	driver_run(driver);
	assert_true(driver_take_interrupt(driver) && ring_take(&driver->ring[queue], &used));
}

static void reported_pages_go_back_to_the_host_but_their_neighbours_stay(NO_STATE)
{
	static const struct buffer report[] = { { 0, MiB(2), true },
						{ MiB(4) - 1, MiB(2) + 2, true },
						{ MiB(7) + 1, GUEST_PAGE, true } };
	scoped(driver) *driver = new_balloon();
	uint8_t resident[MiB(8) / GUEST_PAGE];

	assert_true(driver->device->features & BIT(VIRTIO_BALLOON_F_REPORTING));
	offer(driver, REPORTS, report, ARRAY_LEN(report));
	assert_int_equal(mincore(driver->mem.host, MiB(8), resident), 0);
	for (size_t page = 0; page < sizeof(resident); page++) {
		bool stays = page * GUEST_PAGE / MiB(2) % 2;

		assert_int_equal(resident[page] & 1, stays);
		assert_int_equal(page_of(&driver->mem, page)[GUEST_PAGE - 1], stays);
	}
}

static void buffer_that_is_not_writable_is_no_report(NO_STATE)
{
	scoped(driver) *driver = new_balloon();

	for (unsigned queue = 0; queue <= REPORTS; queue++)
		offer(driver, queue, &(struct buffer){ 0, MiB(2), queue != REPORTS }, 1);
	assert_null(memchr(driver->mem.host, 0, MiB(8)));
}

static void report_that_waited_at_the_save_is_taken_by_the_clone(NO_STATE)
{
	scoped(driver) *original = new_balloon();
	struct vring_used_elem used;
	struct error err;

	for (int i = 0; i < 3; i++)
		ring_add(&original->ring[REPORTS], &(struct buffer){ 0, MiB(2), true }, 1);

	scoped_fd int fd = driver_save(original);
	scoped(driver) *clone = driver_clone(original);

	clone->device = driver_stock_balloon(clone);
	assert_true(driver_load(clone, fd, &err));
	driver_run(clone);
	for (int i = 0; i < 3; i++)
		assert_true(ring_take(&clone->ring[REPORTS], &used));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(page_that_was_freed_and_zeroed_over_a_delta_is_not_given_back),
		cmocka_unit_test(guest_that_booted_on_huge_pages_saves_only_what_it_wrote),
		cmocka_unit_test(each_generation_holds_all_changes_and_nothing_else),
		cmocka_unit_test(clones_share_long_runs_and_copy_short_ones),
		cmocka_unit_test(of_very_many_runs_only_the_longest_are_mapped),
		cmocka_unit_test(kernel_that_cannot_scan_gives_the_same_delta),
		cmocka_unit_test(forgotten_pages_are_not_saved_until_they_are_written_again),
		cmocka_unit_test(damaged_delta_is_refused),
		cmocka_unit_test(save_fails_once_the_daemon_is_gone),
		cmocka_unit_test(reported_pages_go_back_to_the_host_but_their_neighbours_stay),
		cmocka_unit_test(buffer_that_is_not_writable_is_no_report),
		cmocka_unit_test(report_that_waited_at_the_save_is_taken_by_the_clone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
