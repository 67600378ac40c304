/* A disk that is saved and opened again, many times over. */
#include "tests/unit/saving.h"
#include "tests/unit/test.h"
#include "vmm/disk.h"

#define BASE_BLOCKS 8
#define BLOCKS 4096
#define RUN_BLOCKS 64

/* Plays the daemon, which keeps the files and their keys, and the guest. */
struct rig {
	struct loop *loop;
	struct disk *disk;
	unsigned count;
	int fd[VMM_LAYERS_MAX];
	struct layer_key key[VMM_LAYERS_MAX];
	uint8_t model[BLOCKS]; /* the byte that fills each block */
	struct error err;
};

static bool reopen(struct rig *rig)
{
	uint8_t base[BASE_BLOCKS * DISK_BLOCK];
	struct disk_layers layers = { 0 };

	if (rig->disk)
		disk_free(take(rig->disk));
	for (unsigned i = 0; i < rig->count; i++) {
		layers.layer[i] = disk_layer_open(dup(rig->fd[i]), &rig->key[i], BLOCKS, &rig->err);
		if (!layers.layer[layers.count++])
			return false;
	}
	memset(base, 'b', sizeof(base));
	rig->disk = disk_new(rig->loop, file_with(base, sizeof(base)), &layers, file_with(NULL, 0),
			     BLOCKS * DISK_BLOCK, &rig->err);
	return rig->disk != NULL;
}

static int set_up(void **state)
{
	struct rig *rig = NEW(struct rig);

	rig->loop = loop_new(&rig->err);
	memset(rig->model, 'b', BASE_BLOCKS);
	*state = rig;
	return !reopen(rig);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	if (rig->disk)
		disk_free(rig->disk);
	while (rig->count > 0)
		close(rig->fd[--rig->count]);
	loop_free(rig->loop);
	free(rig);
	return 0;
}

struct request {
	struct disk_op op;
	const char *failure;
};

static void done(struct disk_op *op, const char *failure)
{
	container_of(op, struct request, op)->failure = failure;
}

static const char *transfer(struct rig *rig, bool writing, uint64_t block, uint64_t count,
			    uint8_t *data)
{
	struct request request = { { writing, .block = block, .count = count, .data = data,
				     .done = done },
				   "unfinished" };

	disk_start(rig->disk, &request.op);
	disk_drain(rig->disk);
	return request.failure;
}

static void fill(struct rig *rig, uint64_t block, uint64_t count, uint8_t byte)
{
	scoped_heap uint8_t *data = xcalloc(count, DISK_BLOCK);

	memset(data, byte, count * DISK_BLOCK);
	memset(rig->model + block, byte, count);
	assert_null(transfer(rig, true, block, count, data));
}

static void expect_model(struct rig *rig)
{
	scoped_heap uint8_t *data = xcalloc(RUN_BLOCKS, DISK_BLOCK);

	for (uint64_t block = 0; block < BLOCKS; block += RUN_BLOCKS) {
		assert_null(transfer(rig, false, block, RUN_BLOCKS, data));
		for (size_t i = 0; i < RUN_BLOCKS; i++)
			assert_int_equal(data[(i + 1) * DISK_BLOCK - 1], rig->model[block + i]);
	}
}

/* Returns how many bytes that took. */
static uint64_t save(struct rig *rig)
{
	struct layer_key key;
	struct saving saving;
	uint32_t kept;

	random_fill(&key, sizeof(key));
	saving_begin(&saving);
	assert_true(disk_save(rig->disk, &key, saving.sock, &kept, &rig->err));
	assert_in_range(kept, 0, VMM_LAYERS_MAX - 1);
	while (rig->count > kept)
		close(rig->fd[--rig->count]);
	rig->key[kept] = key;
	rig->fd[kept] = saving_end(&saving);
	return file_size(rig->fd[rig->count++]);
}

static void a_hundred_saves_leave_few_layers_and_cost_what_changed(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = 1, bytes = 0;

	fill(rig, 1000, 3000, 'x');
	save(rig);
	for (uint8_t round = 0; round < 100; round++) {
		assert_true(reopen(rig));
		fill(rig, random_below(&seed, BLOCKS - 4), 4, round);
		fill(rig, round % (2 * BASE_BLOCKS), 1, round % 2 * round);
		bytes += save(rig);
		assert_in_range(rig->count, 2, 4);
	}
	assert_in_range(bytes / DISK_BLOCK, 500, 6000);
	assert_true(reopen(rig));
	expect_model(rig);
}

static void disk_that_goes_on_can_be_saved_again(void **state)
{
	struct rig *rig = *state;

	fill(rig, 4, 100, 'x');
	save(rig);
	fill(rig, 50, 100, 'y');
	fill(rig, BLOCKS - 1, 1, 'z');
	expect_model(rig);
	save(rig);
	assert_true(reopen(rig));
	expect_model(rig);
}

static void untouched_disk_gives_an_empty_layer(void **state)
{
	assert_in_range(save(*state), DISK_BLOCK, 2 * DISK_BLOCK - 1);
	assert_true(reopen(*state));
	expect_model(*state);
}

static void discard(struct rig *rig, uint64_t block, uint64_t count)
{
	disk_discard(rig->disk, block, count);
	memset(rig->model + block, 0, count);
}

static void discarded_blocks_are_not_saved_unless_written_again(void **state)
{
	struct rig *rig = *state;

	fill(rig, 100, 1000, 'x');
	discard(rig, 110, 980);
	fill(rig, 500, 10, 'y');
	assert_int_equal(save(rig) / DISK_BLOCK, 1 + 30);
	assert_true(reopen(rig));
	expect_model(rig);

	/* So small a layer is merged into the next. */
	discard(rig, 100, 405);
	assert_int_equal(save(rig) / DISK_BLOCK, 1 + 15);
	assert_true(reopen(rig));
	expect_model(rig);
}

static void layer_holds_nothing_in_the_clear(void **state)
{
	struct rig *rig = *state;
	scoped_buf file = { 0 };

	fill(rig, 0, 2, 'x');

	uint64_t len = save(rig);

	assert_true(io_pread(rig->fd[0], buf_extend(&file, len), len, 0, &rig->err));
	assert_null(memmem(file.data, file.len, BYTES("xxxxxxxx")));
	assert_memory_not_equal(file.data + DISK_BLOCK, file.data + 2 * DISK_BLOCK, 16);
}

static void flip(int fd, uint64_t offset)
{
	uint8_t byte;

	assert_int_equal(pread(fd, &byte, 1, (off_t)offset), 1);
	byte ^= 1;
	assert_int_equal(pwrite(fd, &byte, 1, (off_t)offset), 1);
}

static void changed_layer_does_not_open(void **state)
{
	struct rig *rig = *state;
	uint8_t data[DISK_BLOCK];

	fill(rig, 20, 3, 'x');

	uint64_t len = save(rig);
	const uint64_t checked_at_once[] = { 0, 12, 16, 23, 4 * DISK_BLOCK, len - 1 };

	for (size_t i = 0; i < ARRAY_LEN(checked_at_once); i++) {
		flip(rig->fd[0], checked_at_once[i]);
		assert_false(reopen(rig));
		assert_contains(rig->err.message, "damaged");
		flip(rig->fd[0], checked_at_once[i]);
	}
	assert_null(disk_layer_open(dup(rig->fd[0]), &rig->key[1], BLOCKS, &rig->err));
	assert_null(disk_layer_open(dup(rig->fd[0]), &rig->key[0], 22, &rig->err));
	assert_contains(rig->err.message, "out of range");

	flip(rig->fd[0], 2 * DISK_BLOCK);
	assert_true(reopen(rig));
	assert_null(transfer(rig, false, 20, 1, data));
	assert_string_equal(transfer(rig, false, 21, 1, data), "a block came back changed");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_hundred_saves_leave_few_layers_and_cost_what_changed),
		TEST(disk_that_goes_on_can_be_saved_again),
		TEST(untouched_disk_gives_an_empty_layer),
		TEST(discarded_blocks_are_not_saved_unless_written_again),
		TEST(layer_holds_nothing_in_the_clear),
		TEST(changed_layer_does_not_open),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
