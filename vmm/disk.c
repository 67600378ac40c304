#include "vmm/disk.h"

#include <fcntl.h>
#include <string.h>

#include "common/io.h"

/*
 * A save rewrites each layer that is not this many times larger than all above it. So a block is
 * rewritten only a few times as the disk grows, and the largest disk has VMM_LAYERS_MAX.
 */
#define LAYER_RATIO 4
#define LAYER_BLOCKS_MIN 16

/* Where a block comes from. All but the last are also indexes of the ring's files. */
enum source {
	SOURCE_BASE,
	SOURCE_TOP,
	SOURCE_LAYERS,
	SOURCE_ZEROS = SOURCE_LAYERS + VMM_LAYERS_MAX
};

_Static_assert(SOURCE_ZEROS <= FILE_RING_FILES_MAX, "the ring takes every file");

struct disk {
	int fd[SOURCE_ZEROS];
	uint32_t block_bytes;
	bool is_writable;
	uint64_t base_blocks;
	uint64_t blocks;
	struct disk_layers layers;
	struct seals *seals;	 /* NULL if there is no top */
	struct bitmap written;	 /* as the seals say, but quicker to go through */
	struct bitmap discarded; /* and not written since */
	struct file_ring *ring;
};

/* The longest run of blocks that one source holds. */
struct piece {
	enum source source;
	uint64_t offset, count;
};

DEFINE_SCOPED(disk, disk_free);

static struct disk *open_files(struct loop *loop, int base_fd, const struct disk_layers *layers,
			       int top_fd, struct error *err)
{
	scoped(disk) *disk = NEW(struct disk);
	off_t base_bytes = lseek(base_fd, 0, SEEK_END);

	disk->block_bytes = DISK_BLOCK;
	disk->is_writable = top_fd >= 0;
	disk->fd[SOURCE_BASE] = base_fd;
	disk->fd[SOURCE_TOP] = top_fd;
	if (layers)
		disk->layers = *layers;
	for (unsigned i = 0; i < disk->layers.count; i++)
		disk->fd[SOURCE_LAYERS + i] = disk_layer_fd(disk->layers.layer[i]);
	if (base_bytes < 0 || (uint64_t)base_bytes % DISK_BLOCK != 0) {
		fail(err, "a disk image is not a file of whole 4 KiB blocks");
		return NULL;
	}
	disk->blocks = disk->base_blocks = (uint64_t)base_bytes / DISK_BLOCK;
	disk->ring = file_ring_new(
		loop, disk->fd, top_fd < 0 ? SOURCE_TOP : SOURCE_LAYERS + disk->layers.count, err);
	return disk->ring ? take(disk) : NULL;
}

struct disk *disk_new_read_only(struct loop *loop, int base_fd, struct error *err)
{
	return open_files(loop, base_fd, NULL, -1, err);
}

struct disk *disk_new(struct loop *loop, int base_fd, const struct disk_layers *layers, int top_fd,
		      uint64_t bytes, struct error *err)
{
	scoped(disk) *disk = open_files(loop, base_fd, layers, top_fd, err);

	if (!disk)
		return NULL;
	disk->blocks = bytes / DISK_BLOCK;
	disk->written = bitmap_new(disk->blocks);
	disk->discarded = bitmap_new(disk->blocks);
	disk->seals = seals_new(disk->blocks, err);
	return disk->seals ? take(disk) : NULL;
}

static bool count_sectors(int fd, uint64_t *count, struct error *err)
{
	off_t bytes = lseek(fd, 0, SEEK_END);

	*count = (uint64_t)bytes / DISK_SECTOR;
	return bytes >= 0 || fail_errno(err, "a drive must be a file or a block device");
}

struct disk *disk_new_raw(struct loop *loop, int fd, bool is_writable, struct error *err)
{
	scoped(disk) *disk = NEW(struct disk);

	*disk = (struct disk){ { fd, -1 }, .block_bytes = DISK_SECTOR, .is_writable = is_writable };
	if (!count_sectors(fd, &disk->blocks, err))
		return NULL;
	disk->ring = file_ring_new_swappable(loop, fd, err);
	return disk->ring ? take(disk) : NULL;
}

bool disk_swap(struct disk *disk, int fd, struct error *err)
{
	uint64_t sectors;

	if (!count_sectors(fd, &sectors, err) || !file_ring_swap(disk->ring, fd, err)) {
		close(fd);
		return false;
	}
	close(disk->fd[SOURCE_BASE]);
	disk->fd[SOURCE_BASE] = fd;
	disk->blocks = sectors;
	return true;
}

void disk_free(struct disk *disk)
{
	if (disk->ring)
		file_ring_free(disk->ring);
	if (disk->seals)
		seals_free(disk->seals);
	for (unsigned i = 0; i < disk->layers.count; i++)
		disk_layer_free(disk->layers.layer[i]);
	bitmap_release(&disk->written);
	bitmap_release(&disk->discarded);
	close_fd(&disk->fd[SOURCE_BASE]);
	close_fd(&disk->fd[SOURCE_TOP]);
	free(disk);
}

uint64_t disk_blocks(const struct disk *disk)
{
	return disk->blocks;
}

uint32_t disk_block_bytes(const struct disk *disk)
{
	return disk->block_bytes;
}

bool disk_is_raw(const struct disk *disk)
{
	return disk->block_bytes == DISK_SECTOR;
}

bool disk_is_writable(const struct disk *disk)
{
	return disk->is_writable;
}

uint64_t disk_blocks_in_use(const struct disk *disk)
{
	if (disk->layers.count == 0)
		return bitmap_count(&disk->written);

	scoped_bitmap blocks = bitmap_new(disk->blocks);

	for (unsigned i = 0; i < disk->layers.count; i++)
		disk_layer_list(disk->layers.layer[i], &blocks);
	bitmap_set_all(&blocks, &disk->discarded, false);
	bitmap_set_all(&blocks, &disk->written, true);
	return bitmap_count(&blocks);
}

static struct piece find_block(const struct disk *disk, uint64_t block)
{
	if (disk->seals && seals_have(disk->seals, block))
		return (struct piece){ SOURCE_TOP, block * DISK_BLOCK, 1 };
	for (unsigned i = disk->layers.count; i-- > 0;) {
		uint64_t offset = disk_layer_find(disk->layers.layer[i], block);

		if (offset)
			return (struct piece){ SOURCE_LAYERS + i, offset, 1 };
	}
	return (struct piece){ block < disk->base_blocks ? SOURCE_BASE : SOURCE_ZEROS,
			       block * DISK_BLOCK, 1 };
}

static struct piece find_piece(const struct disk *disk, uint64_t block, uint64_t most)
{
	struct piece piece = find_block(disk, block);

	while (piece.count < most && find_block(disk, block + piece.count).source == piece.source)
		piece.count++;
	return piece;
}

static bool unseal(const struct disk *disk, enum source source, uint64_t block, uint64_t count,
		   uint8_t *data)
{
	bool sound = true;

	for (; sound && source != SOURCE_BASE && count > 0; count--, block++, data += DISK_BLOCK)
		sound = source == SOURCE_TOP
				? seals_open(disk->seals, block, data)
				: disk_layer_unseal(disk->layers.layer[source - SOURCE_LAYERS],
						    block, data);
	return sound;
}

static void start_next_piece(struct disk_op *op)
{
	while (op->finished < op->count) {
		struct piece piece =
			find_piece(op->disk, op->block + op->finished, op->count - op->finished);
		uint8_t *data = op->data + op->finished * DISK_BLOCK;

		if (piece.source != SOURCE_ZEROS) {
			op->piece_count = piece.count;
			op->piece.file = piece.source;
			op->piece.data = data;
			op->piece.len = piece.count * DISK_BLOCK;
			op->piece.offset = piece.offset;
			file_ring_start(op->disk->ring, &op->piece);
			return;
		}
		memset(data, 0, piece.count * DISK_BLOCK);
		op->finished += piece.count;
	}
	op->done(op, NULL);
}

static void piece_done(struct file_op *piece, int error)
{
	struct disk_op *op = container_of(piece, struct disk_op, piece);

	if (error) {
		op->done(op, strerrordesc_np(error));
	} else if (!op->writing && !unseal(op->disk, piece->file, op->block + op->finished,
					   op->piece_count, op->data + op->finished * DISK_BLOCK)) {
		op->done(op, "a block came back changed");
	} else {
		op->finished += op->piece_count;
		start_next_piece(op);
	}
}

static void raw_done(struct file_op *whole, int error)
{
	struct disk_op *op = container_of(whole, struct disk_op, piece);

	op->done(op, error ? strerrordesc_np(error) : NULL);
}

static void start_raw(struct disk *disk, struct disk_op *op)
{
	op->piece = (struct file_op){
		.writing = op->writing,
		.syncing = op->flushing,
		.data = op->data,
		.len = op->count * DISK_SECTOR,
		.offset = op->block * DISK_SECTOR,
		.done = raw_done,
	};
	file_ring_start(disk->ring, &op->piece);
}

static void start_layered(struct disk *disk, struct disk_op *op)
{
	op->disk = disk;
	op->finished = 0;
	op->piece = (struct file_op){ .writing = op->writing, .done = piece_done };
	if (op->writing) {
		bitmap_set(&disk->written, op->block, op->count, true);
		bitmap_set(&disk->discarded, op->block, op->count, false);
	}
	for (uint64_t i = 0; op->writing && i < op->count; i++)
		seals_close(disk->seals, op->block + i, op->data + i * DISK_BLOCK);
	start_next_piece(op);
}

void disk_start(struct disk *disk, struct disk_op *op)
{
	(disk_is_raw(disk) ? start_raw : start_layered)(disk, op);
}

/* Where the host's file system cannot punch holes, the space stays taken until the VM ends. */
void disk_discard(struct disk *disk, uint64_t block, uint64_t count)
{
	uint64_t end = block + count;
	bool top_has_any = false;

	for (struct bit_run run = { block, 0 };
	     bitmap_next_run(&disk->written, &run) && run.first < end; top_has_any = true)
		for (uint64_t at = run.first; at < MIN(run.first + run.count, end); at++)
			seals_forget(disk->seals, at);
	bitmap_set(&disk->written, block, count, false);
	bitmap_set(&disk->discarded, block, count, true);
	if (top_has_any)
		fallocate(disk->fd[SOURCE_TOP], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  (off_t)(block * DISK_BLOCK), (off_t)(count * DISK_BLOCK));
}

void disk_drain(struct disk *disk)
{
	file_ring_drain(disk->ring);
}

/* Of a drained disk, and only blocks that some file holds. */
static bool read_now(void *context, uint64_t block, uint64_t count, uint8_t *data,
		     struct error *err)
{
	const struct disk *disk = context;

	while (count > 0) {
		struct piece piece = find_piece(disk, block, count);

		if (!io_pread(disk->fd[piece.source], data, piece.count * DISK_BLOCK, piece.offset,
			      err))
			return fail_context(err, "the scratch disk");
		if (!unseal(disk, piece.source, block, piece.count, data))
			return fail(err, "a block of the scratch disk came back changed");
		block += piece.count;
		count -= piece.count;
		data += piece.count * DISK_BLOCK;
	}
	return true;
}

bool disk_flatten(struct disk *disk, int fd, struct error *err)
{
	uint8_t data[DISK_BLOCK];

	for (struct bit_run run = { 0 }; bitmap_next_run(&disk->written, &run);)
		for (uint64_t block = run.first; block < run.first + run.count; block++) {
			if (!read_now(disk, block, 1, data, err))
				return false;
			if ((block < disk->base_blocks || !all_zero(data, sizeof(data))) &&
			    !io_pwrite(fd, data, sizeof(data), block * DISK_BLOCK, err))
				return fail_context(err, "the snapshot's disk");
		}
	return true;
}

bool disk_save(struct disk *disk, const struct layer_key *key, int sock, uint32_t *layers_kept,
	       struct error *err)
{
	scoped_bitmap blocks = bitmap_new(disk->blocks);
	uint32_t kept = disk->layers.count;

	bitmap_set_all(&blocks, &disk->written, true);
	for (; kept > 0; kept--) {
		const struct disk_layer *below = disk->layers.layer[kept - 1];
		uint64_t above = bitmap_count(&blocks);

		if (kept < VMM_LAYERS_MAX &&
		    disk_layer_count(below) > LAYER_RATIO * MAX(above, LAYER_BLOCKS_MIN))
			break;
		disk_layer_list(below, &blocks);
		bitmap_set_all(&blocks, &disk->discarded, false);
	}
	*layers_kept = kept;
	return disk_layer_save(&blocks, read_now, disk, key, sock, err);
}
