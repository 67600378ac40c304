/* The block device and all under it. Every test runs with io_uring, and again without. */
#include <fcntl.h>
#include <sys/stat.h>

#include "tests/unit/blk_guest.h"
#include "tests/unit/test.h"

#define BASE_BLOCKS 8
#define BLOCKS 256
#define DISK_BYTES (BLOCKS * DISK_BLOCK)
#define REQUEST_BLOCKS_MAX 128

/* What a new disk holds: the pattern, then zeros. */
static uint8_t *new_contents(void)
{
	uint8_t *contents = xcalloc(DISK_BYTES, 1);

	pattern_fill(contents, BASE_BLOCKS * DISK_BLOCK, 0);
	return contents;
}

static int new_base(void)
{
	scoped_heap uint8_t *contents = new_contents();

	return file_with(contents, BASE_BLOCKS * DISK_BLOCK);
}

static int set_up(void **state)
{
	*state = blk_guest_new(new_base(), file_with(NULL, 0), BLOCKS);
	return 0;
}

static int tear_down(void **state)
{
	blk_guest_free(*state);
	return 0;
}

/* With the first slot's data. Returns the status. */
static uint8_t request(struct blk_guest *guest, uint32_t type, uint64_t sector, size_t len)
{
	blk_guest_submit(guest, guest->slot, type, sector, len);
	blk_guest_wait(guest);
	return *guest->slot->status;
}

static uint8_t read_blocks(struct blk_guest *guest, uint64_t block, size_t count)
{
	return request(guest, VIRTIO_BLK_T_IN, block * SECTORS_PER_BLOCK, count * DISK_BLOCK);
}

static uint8_t fill_blocks(struct blk_guest *guest, uint64_t block, size_t count, uint8_t byte)
{
	memset(guest->slot->data, byte, count * DISK_BLOCK);
	return request(guest, VIRTIO_BLK_T_OUT, block * SECTORS_PER_BLOCK, count * DISK_BLOCK);
}

static void fill_both(struct blk_guest *guest, uint8_t *model, uint64_t block, size_t count,
		      uint8_t byte)
{
	memset(model + block * DISK_BLOCK, byte, count * DISK_BLOCK);
	assert_int_equal(fill_blocks(guest, block, count, byte), VIRTIO_BLK_S_OK);
}

static void expect_contents(struct blk_guest *guest, const uint8_t *model)
{
	for (uint64_t block = 0; block < BLOCKS; block += REQUEST_BLOCKS_MAX) {
		assert_int_equal(read_blocks(guest, block, REQUEST_BLOCKS_MAX), VIRTIO_BLK_S_OK);
		assert_true(memcmp(guest->slot->data, model + block * DISK_BLOCK,
				   REQUEST_BLOCKS_MAX * DISK_BLOCK) == 0);
	}
}

static void expect_host_failure(struct blk_guest *guest, const char *reason)
{
	assert_contains(driver_ending(guest->driver), reason);
	assert_int_equal(guest->driver->report.end, VMM_END_HOST);
	assert_true(guest->slot->in_flight);
}

static void read_top(struct blk_guest *guest, uint64_t block, uint8_t sealed[DISK_BLOCK])
{
	assert_int_equal(pread(guest->top_fd, sealed, DISK_BLOCK, (off_t)(block * DISK_BLOCK)),
			 DISK_BLOCK);
}

static void expect_forgery_is_noticed(struct blk_guest *guest, const uint8_t forged[DISK_BLOCK])
{
	assert_int_equal(pwrite(guest->top_fd, forged, DISK_BLOCK, 0), DISK_BLOCK);
	read_blocks(guest, 0, 1);
	expect_host_failure(guest, "a block came back changed");
}

static void one_read_joins_top_base_and_zeros(void **state)
{
	struct blk_guest *guest = *state;
	scoped_heap uint8_t *model = new_contents();
	uint8_t base[BASE_BLOCKS * DISK_BLOCK];

	expect_contents(guest, model);
	fill_both(guest, model, 1, 1, 'a');
	fill_both(guest, model, 3, 1, 0);
	fill_both(guest, model, BASE_BLOCKS - 1, 2, 'b');
	fill_both(guest, model, BLOCKS - REQUEST_BLOCKS_MAX, REQUEST_BLOCKS_MAX, 'c');
	expect_contents(guest, model);
	assert_int_equal(pread(guest->base_fd, base, sizeof(base), 0), sizeof(base));
	assert_true(pattern_matches(base, sizeof(base), 0));
}

static void used_length_counts_what_the_device_wrote(void **state)
{
	struct blk_guest *guest = *state;

	read_blocks(guest, 0, 2);
	assert_int_equal(guest->slot->used_len, 2 * DISK_BLOCK + 1);
	fill_blocks(guest, 0, 2, 'a');
	assert_int_equal(guest->slot->used_len, 1);
}

static void read_only_disk_says_so_and_refuses_writes(NO_STATE)
{
	scoped(blk_guest) *guest = blk_guest_new(new_base(), -1, 0);

	assert_true(guest->driver->device->features & BIT(VIRTIO_BLK_F_RO));
	assert_int_equal(driver_read(guest->driver, VIRTIO_MMIO_CONFIG),
			 BASE_BLOCKS * SECTORS_PER_BLOCK);
	assert_int_equal(fill_blocks(guest, 0, 1, 'a'), VIRTIO_BLK_S_IOERR);
	assert_int_equal(read_blocks(guest, BASE_BLOCKS, 1), VIRTIO_BLK_S_IOERR);
	assert_int_equal(read_blocks(guest, 0, BASE_BLOCKS), VIRTIO_BLK_S_OK);
	assert_true(pattern_matches(guest->slot->data, BASE_BLOCKS * DISK_BLOCK, 0));
}

static void request_past_the_end_or_of_odd_size_fails_alone(void **state)
{
	static const struct {
		uint64_t sector, len;
	} wrong[] = {
		{ BLOCKS * SECTORS_PER_BLOCK, DISK_BLOCK },
		{ (BLOCKS - 1) * SECTORS_PER_BLOCK, 2 * DISK_BLOCK },
		{ -SECTORS_PER_BLOCK, 2 * DISK_BLOCK },
		{ BIT(55), DISK_BLOCK }, /* 0 again, in bytes */
		{ 1, DISK_BLOCK },
		{ 0, 512 },
		{ 0, (REQUEST_BLOCKS_MAX + 1) * DISK_BLOCK },
	};
	struct blk_guest *guest = *state;

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		for (uint32_t type = VIRTIO_BLK_T_IN; type <= VIRTIO_BLK_T_OUT; type++)
			assert_int_equal(request(guest, type, wrong[i].sector, wrong[i].len),
					 VIRTIO_BLK_S_IOERR);
	assert_int_equal(request(guest, VIRTIO_BLK_T_GET_ID, 0, VIRTIO_BLK_ID_BYTES),
			 VIRTIO_BLK_S_UNSUPP);
	assert_int_equal(file_size(guest->top_fd), 0);
	assert_int_equal(fill_blocks(guest, BLOCKS - 1, 1, 'a'), VIRTIO_BLK_S_OK);
}

/* More at once than the disk has room for, and crowded into few blocks. */
static void overlapping_requests_take_effect_in_order(void **state)
{
	struct blk_guest *guest = *state;
	scoped_heap uint8_t *model = new_contents();
	scoped_heap uint8_t(*expected)[4 * DISK_BLOCK] = xcalloc(BLK_SLOTS, sizeof(*expected));
	uint64_t seed = 1;

	for (int round = 0; round < 50; round++) {
		size_t len[BLK_SLOTS];

		for (size_t i = 0; i < BLK_SLOTS; i++) {
			uint64_t block = random_below(&seed, round % 2 ? 12 : BLOCKS - 4);
			uint32_t type = random_below(&seed, 2);

			len[i] = random_below(&seed, 5) * DISK_BLOCK;
			pattern_fill(guest->slot[i].data, len[i], seed);
			if (type == VIRTIO_BLK_T_OUT)
				memcpy(model + block * DISK_BLOCK, guest->slot[i].data, len[i]);
			memcpy(expected[i], model + block * DISK_BLOCK, len[i]);
			blk_guest_submit(guest, &guest->slot[i], type, block * SECTORS_PER_BLOCK,
					 len[i]);
		}
		blk_guest_wait(guest);
		for (size_t i = 0; i < BLK_SLOTS; i++) {
			assert_int_equal(*guest->slot[i].status, VIRTIO_BLK_S_OK);
			assert_true(memcmp(guest->slot[i].data, expected[i], len[i]) == 0);
		}
	}
	expect_contents(guest, model);
}

static void submit_discard(struct blk_guest *guest, struct blk_slot *slot, uint64_t block,
			   uint32_t count)
{
	struct virtio_blk_discard_write_zeroes range = { block * SECTORS_PER_BLOCK,
							 count * (uint32_t)SECTORS_PER_BLOCK, 0 };

	memcpy(slot->data, &range, sizeof(range));
	blk_guest_submit(guest, slot, VIRTIO_BLK_T_DISCARD, 0, sizeof(range));
}

/* The write is still in flight when the discard comes. */
static void discarded_blocks_leave_the_top_and_show_what_is_below(void **state)
{
	struct blk_guest *guest = *state;
	scoped_heap uint8_t *model = new_contents();
	struct stat top;

	memset(guest->slot->data, 'a', 100 * DISK_BLOCK);
	blk_guest_submit(guest, guest->slot, VIRTIO_BLK_T_OUT, 0, 100 * DISK_BLOCK);
	submit_discard(guest, &guest->slot[1], 1, 98);
	submit_discard(guest, &guest->slot[2], 100, BLOCKS - 100);
	blk_guest_wait(guest);
	assert_int_equal(*guest->slot[1].status, VIRTIO_BLK_S_OK);
	assert_int_equal(*guest->slot[2].status, VIRTIO_BLK_S_OK);
	assert_int_equal(fstat(guest->top_fd, &top), 0);
	assert_int_equal(top.st_blocks, 2 * SECTORS_PER_BLOCK);

	memset(model, 'a', DISK_BLOCK);
	memset(model + 99 * DISK_BLOCK, 'a', DISK_BLOCK);
	fill_both(guest, model, 50, 1, 'b');
	expect_contents(guest, model);
}

static void wrong_discard_fails_and_discards_nothing(void **state)
{
	static const struct {
		struct virtio_blk_discard_write_zeroes range;
		size_t len;
		uint8_t status;
	} wrong[] = {
		{ { 0, (BLOCKS + 1) * SECTORS_PER_BLOCK, 0 }, 16, VIRTIO_BLK_S_IOERR },
		{ { -SECTORS_PER_BLOCK, 2 * SECTORS_PER_BLOCK, 0 }, 16, VIRTIO_BLK_S_IOERR },
		{ { 1, SECTORS_PER_BLOCK, 0 }, 16, VIRTIO_BLK_S_IOERR },
		{ { 0, 1, 0 }, 16, VIRTIO_BLK_S_IOERR },
		{ { 0, SECTORS_PER_BLOCK, 0 }, 15, VIRTIO_BLK_S_IOERR },
		{ { 0, SECTORS_PER_BLOCK, 0 }, 32, VIRTIO_BLK_S_IOERR },
		{ { 0, SECTORS_PER_BLOCK, 1 }, 16, VIRTIO_BLK_S_UNSUPP },
	};
	struct blk_guest *guest = *state;
	scoped(blk_guest) *read_only = blk_guest_new(new_base(), -1, 0);
	scoped_heap uint8_t *model = new_contents();

	fill_both(guest, model, 0, 2, 'a');
	for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
		memcpy(guest->slot->data, &wrong[i].range, sizeof(wrong[i].range));
		assert_int_equal(request(guest, VIRTIO_BLK_T_DISCARD, 0, wrong[i].len),
				 wrong[i].status);
	}
	expect_contents(guest, model);

	submit_discard(read_only, read_only->slot, 0, 1);
	blk_guest_wait(read_only);
	assert_int_equal(*read_only->slot->status, VIRTIO_BLK_S_UNSUPP);
}

static void same_bytes_never_look_the_same_in_the_top_file(void **state)
{
	scoped(blk_guest) *other = blk_guest_new(new_base(), file_with(NULL, 0), BLOCKS);
	uint8_t sealed[4][DISK_BLOCK];

	fill_blocks(*state, 0, 2, 'm');
	read_top(*state, 0, sealed[0]);
	read_top(*state, 1, sealed[1]);
	fill_blocks(*state, 0, 1, 'm');
	read_top(*state, 0, sealed[2]);
	fill_blocks(other, 0, 1, 'm');
	read_top(other, 0, sealed[3]);
	for (size_t i = 0; i < ARRAY_LEN(sealed); i++) {
		assert_null(memmem(sealed[i], DISK_BLOCK, BYTES("mmmmmmmm")));
		for (size_t j = 0; j < i; j++)
			assert_null(memmem(sealed[i], DISK_BLOCK, sealed[j], 16));
	}
}

static void changed_block_ends_the_vm(void **state)
{
	uint8_t sealed[DISK_BLOCK];

	fill_blocks(*state, 0, 1, 'a');
	read_top(*state, 0, sealed);
	sealed[DISK_BLOCK - 1] ^= 1;
	expect_forgery_is_noticed(*state, sealed);
}

static void replayed_block_ends_the_vm(void **state)
{
	uint8_t sealed[DISK_BLOCK];

	fill_blocks(*state, 0, 1, 'a');
	read_top(*state, 0, sealed);
	fill_blocks(*state, 0, 1, 'b');
	expect_forgery_is_noticed(*state, sealed);
}

static void moved_block_ends_the_vm(void **state)
{
	uint8_t sealed[DISK_BLOCK];

	fill_blocks(*state, 0, 2, 'a');
	read_top(*state, 1, sealed);
	expect_forgery_is_noticed(*state, sealed);
}

static void full_host_disk_ends_the_vm_with_the_reason(NO_STATE)
{
	scoped(blk_guest) *guest =
		blk_guest_new(new_base(), open("/dev/full", O_RDWR | O_CLOEXEC), BLOCKS);

	fill_blocks(guest, 0, 1, 'a');
	expect_host_failure(guest, "could not write the VM's disk: No space left on device");
}

static void base_that_shrinks_ends_the_vm(void **state)
{
	struct blk_guest *guest = *state;

	assert_int_equal(ftruncate(guest->base_fd, 100), 0);
	read_blocks(guest, 0, 1);
	expect_host_failure(guest, "could not read");
}

static void base_of_partial_blocks_is_refused(NO_STATE)
{
	struct error err;
	scoped(loop) *loop = loop_new(&err);

	assert_null(disk_new_read_only(loop, file_with(BYTES("odd")), &err));
	assert_contains(err.message, "whole 4 KiB blocks");
}

static void keep_every_slot_busy(struct blk_guest *guest)
{
	for (size_t i = 0; i < BLK_SLOTS; i++)
		blk_guest_submit(guest, &guest->slot[i], VIRTIO_BLK_T_OUT, i * SECTORS_PER_BLOCK,
				 DISK_BLOCK);
	driver_wait(guest->driver);
}

static void settling_completes_what_was_taken_and_the_rest_follows_later(void **state)
{
	struct blk_guest *guest = *state;
	const struct virtq_state *queue = &guest->driver->device->queue->state;

	keep_every_slot_busy(guest);
	virtio_settle(guest->driver->device);
	assert_in_range(queue->next_used, 1, BLK_SLOTS - 1);
	assert_int_equal(queue->next_used, queue->next_avail);
	blk_guest_wait(guest);
	assert_int_equal(queue->next_used, BLK_SLOTS);
}

static void reset_with_requests_in_flight_leaves_guest_memory_alone(void **state)
{
	struct blk_guest *guest = *state;

	keep_every_slot_busy(guest);
	driver_write(guest->driver, VIRTIO_MMIO_STATUS, 0);
	disk_drain(guest->disk);
	driver_run(guest->driver);
	assert_int_equal(guest->driver->ring->vring.used->idx, 0);
	assert_int_equal(*guest->slot->status, UINT8_MAX);
}

static void flattened_disk_is_a_sparse_base_with_the_same_contents(void **state)
{
	struct blk_guest *guest = *state;
	scoped_heap uint8_t *model = new_contents();
	int flat_fd = new_base();
	struct error err;

	fill_both(guest, model, 0, 1, 0);
	fill_both(guest, model, 2, 1, 'a');
	fill_both(guest, model, 100, 1, 'b');
	fill_both(guest, model, 200, 1, 0);
	assert_true(disk_flatten(guest->disk, flat_fd, &err));
	assert_int_equal(file_size(flat_fd), 101 * DISK_BLOCK);

	scoped(blk_guest) *larger = blk_guest_new(flat_fd, file_with(NULL, 0), 2 * BLOCKS);

	expect_contents(larger, model);
	assert_int_equal(fill_blocks(larger, 2 * BLOCKS - 1, 1, 'c'), VIRTIO_BLK_S_OK);
}

static void changed_block_is_not_flattened(void **state)
{
	struct blk_guest *guest = *state;
	scoped_fd int flat_fd = file_with(NULL, 0);
	struct error err;

	fill_blocks(guest, 0, 1, 'a');
	assert_int_equal(pwrite(guest->top_fd, "a forged block", 14, 0), 14);
	assert_false(disk_flatten(guest->disk, flat_fd, &err));
	assert_contains(err.message, "came back changed");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(one_read_joins_top_base_and_zeros),
		TEST(used_length_counts_what_the_device_wrote),
		cmocka_unit_test(read_only_disk_says_so_and_refuses_writes),
		TEST(request_past_the_end_or_of_odd_size_fails_alone),
		TEST(overlapping_requests_take_effect_in_order),
		TEST(discarded_blocks_leave_the_top_and_show_what_is_below),
		TEST(wrong_discard_fails_and_discards_nothing),
		TEST(same_bytes_never_look_the_same_in_the_top_file),
		TEST(changed_block_ends_the_vm),
		TEST(replayed_block_ends_the_vm),
		TEST(moved_block_ends_the_vm),
		cmocka_unit_test(full_host_disk_ends_the_vm_with_the_reason),
		TEST(base_that_shrinks_ends_the_vm),
		cmocka_unit_test(base_of_partial_blocks_is_refused),
		TEST(settling_completes_what_was_taken_and_the_rest_follows_later),
		TEST(reset_with_requests_in_flight_leaves_guest_memory_alone),
		TEST(flattened_disk_is_a_sparse_base_with_the_same_contents),
		TEST(changed_block_is_not_flattened),
	};
	int failures = cmocka_run_group_tests_name("with io_uring", tests, NULL, NULL);

	forbid_io_uring();
	return failures + cmocka_run_group_tests_name("without io_uring", tests, NULL, NULL);
}
