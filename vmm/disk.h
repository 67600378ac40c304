/*
 * A disk made of layers. A block comes from the top, a file of sealed blocks, if the guest has
 * written it; else from the highest saved layer that has it; else from the base, a plain file that
 * never changes; else it is zeros.
 *
 * A raw disk is only a base, whose blocks are sectors, and which is written in place.
 */
#pragma once

#include "vmm/disk_layer.h"
#include "vmm/file_ring.h"

#define DISK_SECTOR 512
#define DISK_OPS_MAX FILE_RING_DEPTH

/* Embedded in its owner, and left alone until `done`. */
struct disk_op {
	bool writing;
	bool flushing; /* of a raw disk, with a `count` of 0: what is written becomes durable */
	uint64_t block;
	uint64_t count;
	uint8_t *data; /* private to the host; a write leaves it sealed */

	/* `failure` is NULL, or says what the host failed at. May run within disk_start(). */
	void (*done)(struct disk_op *op, const char *failure);

	/* The disk's own. */
	struct disk *disk;
	struct file_op piece;
	uint64_t finished, piece_count;
};

struct disk_layers {
	unsigned count;
	struct disk_layer *layer[VMM_LAYERS_MAX]; /* the lowest first */
};

/*
 * Each takes its descriptors, and its `layers`, if any. A read-only disk is as large as its base.
 */
struct disk *disk_new_read_only(struct loop *loop, int base_fd, struct error *err);
struct disk *disk_new(struct loop *loop, int base_fd, const struct disk_layers *layers, int top_fd,
		      uint64_t bytes, struct error *err);
struct disk *disk_new_raw(struct loop *loop, int fd, bool is_writable, struct error *err);
void disk_free(struct disk *disk);

/* Takes `fd` as the file of a raw disk that is drained. */
bool disk_swap(struct disk *disk, int fd, struct error *err);

uint64_t disk_blocks(const struct disk *disk);
uint32_t disk_block_bytes(const struct disk *disk);
bool disk_is_raw(const struct disk *disk);
bool disk_is_writable(const struct disk *disk);

/* Those that the top or a layer holds, and that the guest has not discarded. */
uint64_t disk_blocks_in_use(const struct disk *disk);

/*
 * The blocks must exist. At most DISK_OPS_MAX may be in flight, and none that overlaps a write: a
 * block that is read while it is replaced would not open.
 */
void disk_start(struct disk *disk, struct disk_op *op);

/*
 * Takes blocks out of the top, and keeps them out of later saves. The rules of a write apply. Until
 * they are written again they read as anything that they once held, or as zeros.
 */
void disk_discard(struct disk *disk, uint64_t block, uint64_t count);

/* Waits until nothing is in flight. */
void disk_drain(struct disk *disk);

/*
 * Makes `fd`, a copy of its base, a base for other disks: adds what was written, in the clear. The
 * disk must be drained, and have no layers.
 */
bool disk_flatten(struct disk *disk, int fd, struct error *err);

/*
 * Sends a layer that, on top of the lowest `*layers_kept`, holds what a drained disk does: all that
 * was written since the disk was made, merged with those of its layers that are not much larger,
 * less what was discarded.
 */
bool disk_save(struct disk *disk, const struct layer_key *key, int sock, uint32_t *layers_kept,
	       struct error *err);
