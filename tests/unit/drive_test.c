/* Raw drives and their rate limits. The tests run with io_uring, and again without. */
#include <fcntl.h>

#include "tests/unit/blk_guest.h"
#include "tests/unit/test.h"

#define SECTORS 101
#define FILE_BYTES (SECTORS * DISK_SECTOR + 7)
#define A_YEAR DAYS(365)

static const struct vmm_drive usual = { .has_cache = true, .serial = "twenty-letters-long!" };

static int patterned_file(size_t len, uint64_t offset)
{
	scoped_heap void *bytes = xcalloc(len, 1);

	pattern_fill(bytes, len, offset);
	return file_with(bytes, len);
}

static struct blk_guest *new_guest(const struct vmm_drive *drive)
{
	return blk_guest_new_drive(patterned_file(FILE_BYTES, 0), drive);
}

static uint8_t ask(struct blk_guest *guest, uint32_t type, uint64_t sector, size_t len)
{
	blk_guest_submit(guest, guest->slot, type, sector, len);
	blk_guest_wait(guest);
	assert_string_equal(driver_ending(guest->driver), "");
	return *guest->slot->status;
}

static bool offers(const struct blk_guest *guest, unsigned feature)
{
	return guest->driver->device->features & BIT(feature);
}

static void it_is_read_and_written_in_place_by_the_sector(NO_STATE)
{
	scoped(blk_guest) *guest = new_guest(&usual);
	const struct vmm_traffic expected = { 1, 3 * DISK_SECTOR, 1, DISK_SECTOR };
	uint8_t on_disk[2 * DISK_SECTOR];

	assert_int_equal(driver_read(guest->driver, VIRTIO_MMIO_CONFIG), SECTORS);
	assert_int_equal(ask(guest, VIRTIO_BLK_T_IN, 98, 3 * DISK_SECTOR), VIRTIO_BLK_S_OK);
	assert_true(pattern_matches(guest->slot->data, 3 * DISK_SECTOR, 98 * DISK_SECTOR));
	assert_int_equal(ask(guest, VIRTIO_BLK_T_OUT, 1, DISK_SECTOR), VIRTIO_BLK_S_OK);
	assert_int_equal(ask(guest, VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_OK);
	assert_int_equal(pread(guest->base_fd, on_disk, sizeof(on_disk), DISK_SECTOR),
			 sizeof(on_disk));
	assert_true(pattern_matches(on_disk, DISK_SECTOR, 98 * DISK_SECTOR));
	assert_true(pattern_matches(on_disk + DISK_SECTOR, DISK_SECTOR, 2 * DISK_SECTOR));
	assert_memory_equal(&guest->driver->device->traffic, &expected, sizeof(expected));
}

static void no_write_reaches_past_its_last_whole_sector(NO_STATE)
{
	static const uint64_t wrong[][2] = { { SECTORS, DISK_SECTOR },
					     { SECTORS - 1, 2 * DISK_SECTOR },
					     { UINT64_MAX, DISK_SECTOR },
					     { BIT(55), DISK_SECTOR },
					     { 0, 100 } };
	scoped(blk_guest) *guest = new_guest(&usual);

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		assert_int_equal(ask(guest, VIRTIO_BLK_T_OUT, wrong[i][0], wrong[i][1]),
				 VIRTIO_BLK_S_IOERR);
	assert_int_equal(file_size(guest->base_fd), FILE_BYTES);
}

static void what_was_not_offered_is_refused(NO_STATE)
{
	scoped(blk_guest) *guest = new_guest(&(struct vmm_drive){ .is_read_only = true });

	assert_true(offers(guest, VIRTIO_BLK_F_RO) && !offers(guest, VIRTIO_BLK_F_FLUSH));
	assert_int_equal(ask(guest, VIRTIO_BLK_T_OUT, 0, DISK_SECTOR), VIRTIO_BLK_S_IOERR);
	assert_int_equal(ask(guest, VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_UNSUPP);
	assert_int_equal(ask(guest, VIRTIO_BLK_T_DISCARD, 0, 16), VIRTIO_BLK_S_UNSUPP);
}

static void it_tells_as_much_of_its_serial_as_there_is_room_for(NO_STATE)
{
	scoped(blk_guest) *guest = new_guest(&usual);

	assert_int_equal(ask(guest, VIRTIO_BLK_T_GET_ID, 0, 6), VIRTIO_BLK_S_OK);
	assert_string_equal((char *)guest->slot->data, "twenty");
	assert_int_equal(ask(guest, VIRTIO_BLK_T_GET_ID, 0, 100), VIRTIO_BLK_S_OK);
	assert_string_equal((char *)guest->slot->data, "twenty-letters-long!");
}

/* Which shows that a flush does reach the file: /dev/null cannot be synced. */
static void what_the_host_fails_at_is_an_error_in_the_guest(NO_STATE)
{
	scoped(blk_guest) *cut = new_guest(&usual);
	scoped(blk_guest) *null = blk_guest_new_drive(open("/dev/null", O_RDWR), &usual);

	assert_int_equal(ftruncate(cut->base_fd, DISK_SECTOR), 0);
	assert_int_equal(ask(cut, VIRTIO_BLK_T_IN, 0, 2 * DISK_SECTOR), VIRTIO_BLK_S_IOERR);
	assert_true(all_zero(cut->slot->data, 2 * DISK_SECTOR));
	assert_int_equal(ask(cut, VIRTIO_BLK_T_IN, 0, DISK_SECTOR), VIRTIO_BLK_S_OK);
	assert_int_equal(ask(null, VIRTIO_BLK_T_FLUSH, 0, 0), VIRTIO_BLK_S_IOERR);
}

static void another_file_brings_its_size_and_one_without_a_size_is_refused(NO_STATE)
{
	scoped(blk_guest) *guest = new_guest(&usual);
	struct virtio_device *device = guest->driver->device;
	scoped_fd int peer = -1;
	struct error err;

	assert_true(blk_swap_file(device, patterned_file(MiB(1), 1), &err));
	assert_int_equal(driver_take_causes(guest->driver), VIRTIO_MMIO_INT_CONFIG);
	assert_int_equal(driver_read(guest->driver, VIRTIO_MMIO_CONFIG), MiB(1) / DISK_SECTOR);
	assert_false(blk_swap_file(device, socket_pair(&peer), &err));
	assert_contains(err.message, "a file or a block device");
	assert_int_equal(ask(guest, VIRTIO_BLK_T_IN, 2000, DISK_SECTOR), VIRTIO_BLK_S_OK);
	assert_true(pattern_matches(guest->slot->data, DISK_SECTOR, 2000 * DISK_SECTOR + 1));
}

static void read_that_a_reset_overtakes_never_reaches_the_guest(NO_STATE)
{
	scoped(blk_guest) *guest = new_guest(&usual);
	struct blk_slot *old = &guest->slot[1];

	blk_guest_submit(guest, old, VIRTIO_BLK_T_IN, 0, DISK_SECTOR);
	virtio_serve(guest->driver->device);
	driver_restart(guest->driver, DRIVER_FEATURES);
	virtio_settle(guest->driver->device);
	assert_int_equal(guest->driver->ring->vring.used->idx, 0);
	assert_true(all_zero(old->data, DISK_SECTOR) && *old->status == UINT8_MAX);
	assert_int_equal(ask(guest, VIRTIO_BLK_T_IN, 0, DISK_SECTOR), VIRTIO_BLK_S_OK);
}

static void limit(struct blk_guest *guest, struct vmm_limit limit)
{
	struct error err;

	assert_true(
		virtio_limit(guest->driver->device, &(struct vmm_device){ .limit = limit }, &err));
}

static void fill_queue(struct blk_guest *guest)
{
	for (size_t i = 0; i < BLK_SLOTS; i++)
		blk_guest_submit(guest, &guest->slot[i], VIRTIO_BLK_T_IN, 0, DISK_SECTOR);
}

static unsigned count_served(struct blk_guest *guest)
{
	for (size_t round = 0; round < BLK_SLOTS; round++) {
		driver_run(guest->driver);
		virtio_settle(guest->driver->device);
	}
	return guest->driver->ring->vring.used->idx;
}

static void it_gets_its_burst_its_bucket_and_one_request_on_credit(NO_STATE)
{
	static const struct vmm_limit limits[] = {
		{ .operations = { 3, 2, A_YEAR } },
		{ .bytes = { 3 * DISK_SECTOR, 2 * DISK_SECTOR, A_YEAR } },
		{ .bytes = { UINT64_MAX, UINT64_MAX, 1 }, .operations = { 5, 0, UINT64_MAX } },
	};

	for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
		scoped(blk_guest) *guest = new_guest(&usual);

		limit(guest, limits[i]);
		fill_queue(guest);
		assert_int_equal(count_served(guest), 6);
	}
}

static void only_a_limit_that_differs_starts_afresh(NO_STATE)
{
	scoped(blk_guest) *guest = new_guest(&usual);

	limit(guest, (struct vmm_limit){ .operations = { 2, 0, A_YEAR } });
	fill_queue(guest);
	assert_int_equal(count_served(guest), 3);
	limit(guest,
	      (struct vmm_limit){ .operations = { 2, 0, A_YEAR }, .bytes = { MiB(1), 0, 1 } });
	assert_int_equal(count_served(guest), 3);
	limit(guest, (struct vmm_limit){ .operations = { 4, 0, A_YEAR } });
	assert_int_equal(count_served(guest), 8);
	limit(guest, (struct vmm_limit){ .operations = { 4, 0, 0 } });
	assert_int_equal(count_served(guest), BLK_SLOTS);
}

static void requests_that_wait_go_on_when_the_bucket_refills(NO_STATE)
{
	scoped(blk_guest) *guest = new_guest(&usual);

	limit(guest, (struct vmm_limit){ .operations = { 1, 0, 3 } });
	fill_queue(guest);
	blk_guest_wait(guest);
	assert_int_equal(guest->driver->device->traffic.in_count, BLK_SLOTS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_is_read_and_written_in_place_by_the_sector),
		cmocka_unit_test(no_write_reaches_past_its_last_whole_sector),
		cmocka_unit_test(what_was_not_offered_is_refused),
		cmocka_unit_test(it_tells_as_much_of_its_serial_as_there_is_room_for),
		cmocka_unit_test(what_the_host_fails_at_is_an_error_in_the_guest),
		cmocka_unit_test(another_file_brings_its_size_and_one_without_a_size_is_refused),
		cmocka_unit_test(read_that_a_reset_overtakes_never_reaches_the_guest),
		cmocka_unit_test(it_gets_its_burst_its_bucket_and_one_request_on_credit),
		cmocka_unit_test(only_a_limit_that_differs_starts_afresh),
		cmocka_unit_test(requests_that_wait_go_on_when_the_bucket_refills),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	forbid_io_uring();
	return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
