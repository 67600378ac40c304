/* The files of a snapshot that need no KVM: state, sets of pages and layers of memory. */
#include <fcntl.h>

#include "tests/unit/test.h"
#include "tests/unit/vsock_guest.h"
#include "vmm/mem_layer.h"
#include "vmm/working_set.h"

#define PAGES 5000 /* more than pagemap is read in at once */
#define MAGIC_BYTES 12
#define PAGES_HEADER_BYTES 24

struct rig {
	struct guest_mem original, clone;
	struct page_set extents; /* the clone's */
	int pagemap_fd;
	int fd; /* an empty file */
	struct error err;
};

static int set_up(void **state)
{
	struct rig *rig = NEW(struct rig);
	guest_addr_t hole_start = GUEST_ADDR(MiB(1)), hole_end = GUEST_ADDR(GiB(4));

	must(guest_mem_init(&rig->original, PAGES * GUEST_PAGE, hole_start, hole_end, &rig->err));
	must(guest_mem_init(&rig->clone, PAGES * GUEST_PAGE, hole_start, hole_end, &rig->err));
	rig->pagemap_fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	rig->fd = file_with(NULL, 0);
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	guest_mem_release(&rig->original);
	guest_mem_release(&rig->clone);
	page_set_release(&rig->extents);
	close(rig->pagemap_fd);
	close(rig->fd);
	free(rig);
	return 0;
}

static void patch(int fd, size_t offset, uint32_t value)
{
	assert_int_equal(pwrite(fd, &value, sizeof(value), (off_t)offset), sizeof(value));
}

static void save_number(struct rig *rig, uint64_t number)
{
	scoped_state saved = { 0 };

	state_begin_save(&saved);
	state_field(&saved, number);
	assert_true(state_end_save(&saved, rig->fd, &rig->err));
}

static bool load_number(struct rig *rig, uint64_t *number)
{
	scoped_state loaded = { 0 };

	lseek(rig->fd, 0, SEEK_SET);
	if (!state_begin_load(&loaded, rig->fd, &rig->err))
		return false;
	state_field(&loaded, *number);
	return state_end_load(&loaded, &rig->err);
}

static void state_loads_only_at_the_length_that_was_saved(void **state)
{
	struct rig *rig = *state;

	save_number(rig, 0);
	for (uint64_t whole = file_size(rig->fd), len = whole + 1; len > 0; len--) {
		uint64_t number = 1;

		save_number(rig, 42);
		assert_int_equal(ftruncate(rig->fd, (off_t)len), 0);
		assert_int_equal(load_number(rig, &number), len == whole);
		assert_int_equal(number == 42, len >= whole);
	}
}

static void state_of_another_format_or_of_none_says_so(void **state)
{
	struct rig *rig = *state;
	uint64_t number;

	save_number(rig, 42);
	patch(rig->fd, MAGIC_BYTES, 999);
	assert_false(load_number(rig, &number));
	assert_contains(rig->err.message, "has format 999");
	patch(rig->fd, 0, 0);
	assert_false(load_number(rig, &number));
	assert_contains(rig->err.message, "damaged");
	assert_int_equal(ftruncate(rig->fd, (off_t)GiB(1)), 0);
	assert_false(load_number(rig, &number));
	assert_int_equal(rig->err.kind, ERROR_TOO_LARGE);
}

static void expect_device_is_refused(struct driver *original, int fd, const char *reason)
{
	scoped(driver) *clone = driver_clone(original);
	struct error err;

	clone->device = vsock_new(&clone->host, &err);
	assert_false(driver_load(clone, fd, &err));
	assert_contains(err.message, reason);
}

static void device_with_impossible_state_is_refused(NO_STATE)
{
	scoped(vsock_guest) *guest = vsock_guest_new();
	scoped_fd int crowded = driver_save(guest->driver);

	patch(crowded, file_size(crowded) - sizeof(uint32_t), UINT32_MAX);
	expect_device_is_refused(guest->driver, crowded, "too many connections");

	guest->driver->device->queue[GUEST_TX].state.used_addr = DRIVER_RAM_END - 4;

	scoped_fd int astray = driver_save(guest->driver);

	expect_device_is_refused(guest->driver, astray, "queues are impossible");
}

static void expect_runs(const struct page_set *set, const struct page_run *runs, size_t count)
{
	assert_int_equal(set->count, count);
	assert_memory_equal(set->run, runs, count * sizeof(*runs));
}

static uint8_t *page_of(const struct guest_mem *mem, size_t page)
{
	return mem->host + page * GUEST_PAGE;
}

static void touched_pages_are_found_with_their_use_and_survive_a_file(void **state)
{
	static const struct page_run runs[] = { { 0, 2, PAGE_WRITTEN },
						{ 2, 1, PAGE_READ },
						{ 4095, 2, PAGE_WRITTEN },
						{ PAGES - 1, 1, PAGE_WRITTEN } };
	struct rig *rig = *state;
	scoped_page_set touched = { 0 };
	scoped_page_set loaded = { 0 };

	for (const struct page_run *run = runs; run < runs + ARRAY_LEN(runs); run++)
		if (run->use == PAGE_WRITTEN)
			memset(page_of(&rig->original, run->first), 1, run->count * GUEST_PAGE);
		else
			assert_int_equal(*page_of(&rig->original, run->first), 0);
	assert_true(page_set_add_touched(&touched, &rig->original, rig->pagemap_fd, &rig->err));
	expect_runs(&touched, runs, ARRAY_LEN(runs));
	assert_true(page_set_write(&touched, rig->fd, &rig->err));
	assert_true(page_set_read(&loaded, &rig->clone, rig->fd, &rig->err));
	expect_runs(&loaded, runs, ARRAY_LEN(runs));
}

static void coarsening_closes_the_smallest_gaps_first(NO_STATE)
{
	static const uint32_t pages[] = { 0, 2, 100, 105, 1000 };
	static const struct page_run three[] = { { 0, 3, PAGE_READ },
						 { 100, 6, PAGE_READ },
						 { 1000, 1, PAGE_READ } };
	scoped_page_set set = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(pages); i++)
		page_set_add(&set, pages[i], PAGE_READ);
	page_set_coarsen(&set, 3);
	expect_runs(&set, three, 3);
	page_set_coarsen(&set, 1);
	expect_runs(&set, &(struct page_run){ 0, 1001, PAGE_READ }, 1);
}

static void limit_on_reads_drops_the_highest_and_nothing_that_was_written(NO_STATE)
{
	static const struct page_run left[] = { { 0, 3, PAGE_READ },
						{ 3, 1, PAGE_WRITTEN },
						{ 4, 1, PAGE_READ },
						{ 7, 1, PAGE_WRITTEN },
						{ 11, 1, PAGE_WRITTEN } };
	scoped_page_set set = { 0 };

	for (uint32_t page = 0; page < 14; page++)
		page_set_add(&set, page, page % 4 == 3 ? PAGE_WRITTEN : PAGE_READ);
	page_set_limit(&set, PAGE_READ, 4);
	expect_runs(&set, left, ARRAY_LEN(left));
}

static void save_layer(struct rig *rig)
{
	assert_true(mem_layer_save(&rig->original, NULL, rig->pagemap_fd, rig->fd, &rig->err));
}

static bool map_layer(struct rig *rig)
{
	page_set_release(&rig->extents);
	return mem_layer_map(&rig->clone, rig->fd, &rig->extents, &rig->err);
}

static void expect_clone_equals_original(struct rig *rig)
{
	assert_true(map_layer(rig));
	assert_true(memcmp(rig->clone.host, rig->original.host, rig->clone.len) == 0);
}

static void scattered_memory_survives_a_layer(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = 1;

	for (int i = 0; i < 500; i++)
		rig->original.host[random_below(&seed, rig->original.len)] = (uint8_t)i;
	rig->original.host[0] = rig->original.host[rig->original.len - 1] = 1;
	save_layer(rig);
	expect_clone_equals_original(rig);
}

static void layer_of_a_clone_has_the_pages_that_it_never_touched(void **state)
{
	struct rig *rig = *state;
	scoped_fd int first = rig->fd;

	memset(rig->original.host, 'a', PAGES / 2 * GUEST_PAGE);
	assert_true(mem_layer_save(&rig->original, NULL, rig->pagemap_fd, first, &rig->err));
	assert_true(map_layer(rig));
	rig->clone.host[0] = rig->original.host[0] = 'b';
	rig->fd = file_with(NULL, 0);
	assert_true(
		mem_layer_save(&rig->clone, &rig->extents, rig->pagemap_fd, rig->fd, &rig->err));
	assert_int_equal(ftruncate(first, 0), 0);
	expect_clone_equals_original(rig);
}

static void pages_of_zeros_take_no_room(void **state)
{
	struct rig *rig = *state;

	memset(rig->original.host, 0, rig->original.len);
	save_layer(rig);
	assert_int_equal(file_size(rig->fd), PAGES_HEADER_BYTES);
	expect_clone_equals_original(rig);
}

static void clone_writes_to_its_own_copy_and_only_that_counts_as_written(void **state)
{
	struct rig *rig = *state;
	scoped_page_set touched = { 0 };

	memset(rig->original.host, 'a', 3 * GUEST_PAGE);
	save_layer(rig);
	assert_true(map_layer(rig));
	*page_of(&rig->clone, 1) = 'b';
	assert_true(all_zero(page_of(&rig->clone, 3), 1) && *page_of(&rig->clone, 0) == 'a');
	assert_true(page_set_add_touched(&touched, &rig->clone, rig->pagemap_fd, &rig->err));
	for (size_t i = 0; i < touched.count; i++)
		assert_int_equal(touched.run[i].use == PAGE_WRITTEN, touched.run[i].first == 1);
	assert_true(touched.count >= 3);
	expect_clone_equals_original(rig);
}

#define RUN_FIELD(index, name) \
	(PAGES_HEADER_BYTES + (index) * sizeof(struct page_run) + offsetof(struct page_run, name))

static void damaged_layer_is_refused(void **state)
{
	static const struct {
		size_t offset;
		uint32_t value;
	} flaws[] = {
		{ 0, 0 },
		{ MAGIC_BYTES, 999 },
		{ PAGES_HEADER_BYTES - sizeof(uint32_t), 1 }, /* the count's high half */
		{ RUN_FIELD(0, count), 0 },
		{ RUN_FIELD(0, count), 11 },
		{ RUN_FIELD(0, use), PAGE_WRITTEN + 1 },
		{ RUN_FIELD(1, first), PAGES },
		{ RUN_FIELD(1, count), UINT32_MAX },
		{ RUN_FIELD(1, count), 2 }, /* past the end of the file */
	};
	struct rig *rig = *state;

	*page_of(&rig->original, 0) = *page_of(&rig->original, 10) = 1;
	for (size_t i = 0; i < ARRAY_LEN(flaws); i++) {
		save_layer(rig);
		patch(rig->fd, flaws[i].offset, flaws[i].value);
		assert_false(map_layer(rig));
		assert_contains(rig->err.message, "damaged");
	}
}

/* Each would be a mapping, of which a process may have only so many. */
static void layer_with_too_many_extents_is_refused(void **state)
{
	struct rig *rig = *state;
	scoped_page_set extents = { 0 };

	for (uint32_t page = 0; page < PAGES; page += 2)
		page_set_add(&extents, page, PAGE_WRITTEN);
	assert_true(page_set_write(&extents, rig->fd, &rig->err));
	assert_int_equal(ftruncate(rig->fd, (1 + PAGES) * GUEST_PAGE), 0);
	assert_false(map_layer(rig));
	assert_contains(rig->err.message, "damaged");
}

static void copies_that_were_never_changed_are_given_back(void **state)
{
	static const struct page_run left[] = { { 2, 2, PAGE_WRITTEN },
						{ 9, 1, PAGE_WRITTEN },
						{ 25, 1, PAGE_WRITTEN } };
	struct rig *rig = *state;
	scoped_page_set copied = { 0 };
	scoped_page_set touched = { 0 };
	scoped_bitmap overlaid = bitmap_new(PAGES);

	pattern_fill(rig->original.host, 20 * GUEST_PAGE, 0);
	save_layer(rig);
	assert_true(map_layer(rig));
	for (uint32_t page = 0; page < 30; page++) {
		volatile uint8_t *first = page_of(&rig->clone, page);

		*first = *first;
		page_set_add(&copied, page, PAGE_WRITTEN);
	}
	bitmap_set(&overlaid, 3, 1, true);
	for (const size_t *page = (size_t[]){ 2, 9, 25, 0 }; *page; page++)
		page_of(&rig->clone, *page)[GUEST_PAGE - 1] =
			++page_of(&rig->original, *page)[GUEST_PAGE - 1];

	working_set_give_back(&copied, &rig->clone, rig->fd, &overlaid);
	assert_true(page_set_add_touched(&touched, &rig->clone, rig->pagemap_fd, &rig->err));
	page_set_limit(&touched, PAGE_READ, 0);
	expect_runs(&touched, left, ARRAY_LEN(left));
	assert_true(memcmp(rig->clone.host, rig->original.host, rig->clone.len) == 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(state_loads_only_at_the_length_that_was_saved),
		TEST(state_of_another_format_or_of_none_says_so),
		cmocka_unit_test(device_with_impossible_state_is_refused),
		TEST(touched_pages_are_found_with_their_use_and_survive_a_file),
		cmocka_unit_test(coarsening_closes_the_smallest_gaps_first),
		cmocka_unit_test(limit_on_reads_drops_the_highest_and_nothing_that_was_written),
		TEST(scattered_memory_survives_a_layer),
		TEST(layer_of_a_clone_has_the_pages_that_it_never_touched),
		TEST(pages_of_zeros_take_no_room),
		TEST(clone_writes_to_its_own_copy_and_only_that_counts_as_written),
		TEST(copies_that_were_never_changed_are_given_back),
		TEST(damaged_layer_is_refused),
		TEST(layer_with_too_many_extents_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
