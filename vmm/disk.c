#include "vmm/disk.h"

#include <string.h>

#include "common/io.h"

/* The first two are also indexes of files. */
enum layer { LAYER_BASE, LAYER_TOP, LAYER_ZEROS };

struct disk {
	int fd[LAYER_ZEROS];
	uint64_t base_blocks;
	uint64_t blocks;
	struct seals *seals; /* NULL if read-only */
	struct file_ring *ring;
};

DEFINE_SCOPED(disk, disk_free);

static struct disk *open_layers(struct loop *loop, int base_fd, int top_fd, struct error *err)
{
	scoped(disk) *disk = NEW(struct disk);
	off_t base_bytes = lseek(base_fd, 0, SEEK_END);

	disk->fd[LAYER_BASE] = base_fd;
	disk->fd[LAYER_TOP] = top_fd;
	if (base_bytes < 0 || (uint64_t)base_bytes % DISK_BLOCK != 0) {
		fail(err, "a disk image is not a file of whole 4 KiB blocks");
		return NULL;
	}
	disk->blocks = disk->base_blocks = (uint64_t)base_bytes / DISK_BLOCK;
	disk->ring = file_ring_new(loop, disk->fd, top_fd < 0 ? 1 : 2, err);
	return disk->ring ? take(disk) : NULL;
}

struct disk *disk_new_read_only(struct loop *loop, int base_fd, struct error *err)
{
	return open_layers(loop, base_fd, -1, err);
}

struct disk *disk_new(struct loop *loop, int base_fd, int top_fd, uint64_t bytes, struct error *err)
{
	scoped(disk) *disk = open_layers(loop, base_fd, top_fd, err);

	if (!disk)
		return NULL;
	disk->blocks = bytes / DISK_BLOCK;
	disk->seals = seals_new(disk->blocks, err);
	return disk->seals ? take(disk) : NULL;
}

void disk_free(struct disk *disk)
{
	if (disk->ring)
		file_ring_free(disk->ring);
	if (disk->seals)
		seals_free(disk->seals);
	close_fd(&disk->fd[LAYER_BASE]);
	close_fd(&disk->fd[LAYER_TOP]);
	free(disk);
}

uint64_t disk_blocks(const struct disk *disk)
{
	return disk->blocks;
}

bool disk_is_writable(const struct disk *disk)
{
	return disk->seals != NULL;
}

static enum layer layer_of(const struct disk *disk, uint64_t block)
{
	if (disk->seals && seals_have(disk->seals, block))
		return LAYER_TOP;
	return block < disk->base_blocks ? LAYER_BASE : LAYER_ZEROS;
}

/* An operation goes piece by piece, each the longest run of blocks that one layer holds. */
static void start_next_piece(struct disk_op *op)
{
	while (op->finished < op->count) {
		uint64_t first = op->block + op->finished, count = 1;
		enum layer layer = layer_of(op->disk, first);
		uint8_t *data = op->data + op->finished * DISK_BLOCK;

		while (op->finished + count < op->count &&
		       layer_of(op->disk, first + count) == layer)
			count++;
		if (layer != LAYER_ZEROS) {
			op->piece_count = count;
			op->piece.file = layer;
			op->piece.data = data;
			op->piece.len = count * DISK_BLOCK;
			op->piece.offset = first * DISK_BLOCK;
			file_ring_start(op->disk->ring, &op->piece);
			return;
		}
		memset(data, 0, count * DISK_BLOCK);
		op->finished += count;
	}
	op->done(op, NULL);
}

static void piece_done(struct file_op *piece, int error)
{
	struct disk_op *op = container_of(piece, struct disk_op, piece);
	bool sealed = piece->file == LAYER_TOP && !op->writing;

	if (error) {
		op->done(op, strerrordesc_np(error));
		return;
	}
	for (uint64_t end = op->finished + op->piece_count; op->finished < end; op->finished++)
		if (sealed && !seals_open(op->disk->seals, op->block + op->finished,
					  op->data + op->finished * DISK_BLOCK)) {
			op->done(op, "a block came back changed");
			return;
		}
	start_next_piece(op);
}

void disk_start(struct disk *disk, struct disk_op *op)
{
	op->disk = disk;
	op->finished = 0;
	op->piece = (struct file_op){ .writing = op->writing, .done = piece_done };
	for (uint64_t i = 0; op->writing && i < op->count; i++)
		seals_close(disk->seals, op->block + i, op->data + i * DISK_BLOCK);
	start_next_piece(op);
}

void disk_drain(struct disk *disk)
{
	file_ring_drain(disk->ring);
}

bool disk_flatten(struct disk *disk, int fd, struct error *err)
{
	uint8_t data[DISK_BLOCK];

	for (uint64_t block = 0; block < disk->blocks; block++) {
		enum layer layer = layer_of(disk, block);

		if (layer == LAYER_ZEROS)
			continue;
		if (!io_pread(disk->fd[layer], data, sizeof(data), block * DISK_BLOCK, err))
			return fail_context(err, "the scratch disk");
		if (layer == LAYER_TOP && !seals_open(disk->seals, block, data))
			return fail(err, "a block of the scratch disk came back changed");
		if (!all_zero(data, sizeof(data)) &&
		    !io_pwrite(fd, data, sizeof(data), block * DISK_BLOCK, err))
			return fail_context(err, "the snapshot's disk");
	}
	return true;
}
