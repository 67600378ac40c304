#include "vmm/virtio/blk.h"

#include <linux/virtio_blk.h>
#include <linux/virtio_ids.h>
#include <string.h>

#define SEGMENTS_MAX 32
#define SEGMENT_BYTES_MAX KiB(16)
#define REQUEST_BYTES (SEGMENTS_MAX * SEGMENT_BYTES_MAX)
#define DISCARD_BYTES_MAX MiB(128) /* one of ext4's block groups */

enum request_phase {
	REQUEST_IDLE,
	REQUEST_IN_FLIGHT,
	REQUEST_ORPHANED, /* in flight, for a driver that has since reset the device */
	REQUEST_DONE,	  /* and the guest is yet to hear of it */
};

struct request {
	struct blk *blk;
	enum request_phase phase;
	bool has_failed;
	struct virtq_chain chain;
	struct disk_op op;
	uint8_t *buffer; /* so that the guest never sees a block half sealed, or changes one */
};

struct blk {
	struct virtio_device device;
	struct virtio_blk_config config;
	struct disk *disk;
	char serial[VIRTIO_BLK_ID_BYTES];
	bool busy; /* in work() or settle(), which see to the requests that are done */
	struct request request[DISK_OPS_MAX];
};

static struct blk *blk_of(struct virtio_device *device)
{
	return container_of(device, struct blk, device);
}

/* The status is the last byte that the device may write. */
static void complete(struct request *request, uint8_t status, size_t data_written)
{
	struct span *writable = &request->chain.writable;

	span_skip(writable, writable->len - 1);
	span_write(writable, &status, 1);
	virtq_push(request->blk->device.queue, request->chain.head, data_written + 1);
}

static size_t bytes_of(const struct request *request)
{
	return request->op.count * disk_block_bytes(request->blk->disk);
}

static void complete_if_done(struct request *request)
{
	if (request->phase != REQUEST_DONE)
		return;

	size_t len = request->op.writing || request->has_failed ? 0 : bytes_of(request);

	request->phase = REQUEST_IDLE;
	span_write(&request->chain.writable, request->op.data, len);
	complete(request, request->has_failed ? VIRTIO_BLK_S_IOERR : VIRTIO_BLK_S_OK, len);
}

static void complete_all_done(struct blk *blk)
{
	for (size_t i = 0; i < DISK_OPS_MAX && blk->device.live; i++)
		complete_if_done(&blk->request[i]);
}

static void disk_done(struct disk_op *op, const char *failure)
{
	struct request *request = container_of(op, struct request, op);
	struct blk *blk = request->blk;

	request->phase = request->phase == REQUEST_ORPHANED ? REQUEST_IDLE : REQUEST_DONE;
	request->has_failed = failure;
	if (failure && !disk_is_raw(blk->disk)) {
		/* An error in the guest would come long after its write() had seemed to succeed. */
		request->phase = REQUEST_IDLE;
		ending_declare(blk->device.host.ending, VMM_END_HOST,
			       "the host could not %s the VM's disk: %s",
			       op->writing ? "write" : "read", failure);
	} else if (!blk->busy) {
		virtio_serve(&blk->device);
	}
}

/* Fills in the request's `op`, or says why not. */
static uint8_t aim(struct request *request, bool writing, uint64_t sector, uint64_t len)
{
	const struct disk *disk = request->blk->disk;
	uint32_t block_bytes = disk_block_bytes(disk), block_sectors = block_bytes / DISK_SECTOR;
	uint64_t block = sector / block_sectors, count = len / block_bytes;

	if (sector % block_sectors || len % block_bytes || block > disk_blocks(disk) ||
	    count > disk_blocks(disk) - block || (writing && !disk_is_writable(disk)))
		return VIRTIO_BLK_S_IOERR;

	request->op = (struct disk_op){
		.writing = writing, .block = block, .count = count, .done = disk_done
	};
	return VIRTIO_BLK_S_OK;
}

static uint8_t decode_discard(struct request *request)
{
	struct span *data = &request->chain.readable;
	struct virtio_blk_discard_write_zeroes range;

	if (!span_read(data, &range, sizeof(range)) || data->len > 0 ||
	    range.num_sectors > DISCARD_BYTES_MAX / DISK_SECTOR)
		return VIRTIO_BLK_S_IOERR;
	if (range.flags)
		return VIRTIO_BLK_S_UNSUPP;
	return aim(request, true, range.sector, (uint64_t)range.num_sectors * DISK_SECTOR);
}

static uint8_t decode(struct request *request, const struct virtio_blk_outhdr *header)
{
	bool writing = header->type == VIRTIO_BLK_T_OUT;
	size_t len = writing ? request->chain.readable.len : request->chain.writable.len - 1;
	uint64_t offered = request->blk->device.features;

	if (header->type == VIRTIO_BLK_T_DISCARD && (offered & BIT(VIRTIO_BLK_F_DISCARD)))
		return decode_discard(request);
	if (header->type == VIRTIO_BLK_T_FLUSH && (offered & BIT(VIRTIO_BLK_F_FLUSH))) {
		request->op = (struct disk_op){ .flushing = true, .done = disk_done };
		return VIRTIO_BLK_S_OK;
	}
	if (!writing && header->type != VIRTIO_BLK_T_IN)
		return VIRTIO_BLK_S_UNSUPP;
	return len > REQUEST_BYTES ? VIRTIO_BLK_S_IOERR
				   : aim(request, writing, header->sector, len);
}

static bool must_wait(const struct blk *blk, const struct disk_op *op)
{
	for (size_t i = 0; i < DISK_OPS_MAX; i++) {
		const struct disk_op *other = &blk->request[i].op;

		if (blk->request[i].phase != REQUEST_IDLE && (op->writing || other->writing) &&
		    op->block < other->block + other->count && other->block < op->block + op->count)
			return true;
	}
	return false;
}

static void start(struct request *request)
{
	struct disk_op *op = &request->op;

	if (!request->buffer)
		request->buffer = xreallocarray(NULL, REQUEST_BYTES, 1);
	op->data = request->buffer;
	if (op->writing)
		span_read(&request->chain.readable, op->data, bytes_of(request));
	if (!op->flushing)
		virtio_count(&request->blk->device, op->writing, bytes_of(request));
	request->phase = REQUEST_IN_FLIGHT;
	disk_start(request->blk->disk, op);
	complete_if_done(request);
}

static struct request *idle_request(struct blk *blk)
{
	for (size_t i = 0; i < DISK_OPS_MAX; i++)
		if (blk->request[i].phase == REQUEST_IDLE)
			return &blk->request[i];
	return NULL;
}

static void tell_serial(struct request *request)
{
	size_t len = MIN(VIRTIO_BLK_ID_BYTES, request->chain.writable.len - 1);

	span_write(&request->chain.writable, request->blk->serial, len);
	complete(request, VIRTIO_BLK_S_OK, len);
}

/* False if it must wait for another. */
static bool serve_request(struct request *request, const struct virtio_blk_outhdr *header)
{
	struct blk *blk = request->blk;
	uint8_t status = decode(request, header);
	size_t moved = 0;

	if (header->type == VIRTIO_BLK_T_GET_ID && disk_is_raw(blk->disk)) {
		tell_serial(request);
	} else if (status != VIRTIO_BLK_S_OK) {
		complete(request, status, 0);
	} else if (must_wait(blk, &request->op)) {
		return false;
	} else if (header->type == VIRTIO_BLK_T_DISCARD) {
		disk_discard(blk->disk, request->op.block, request->op.count);
		complete(request, status, 0);
	} else {
		moved = bytes_of(request);
		start(request);
	}
	throttle_charge(blk->device.throttle, (uint32_t)moved);
	return true;
}

/* False when there is nothing to do until a kick, a completion or the throttle's timer. */
static bool take_request(struct blk *blk)
{
	struct request *request = idle_request(blk);
	struct virtio_blk_outhdr header;

	if (!request || blk->device.throttle->is_waiting ||
	    !virtq_pop(blk->device.queue, &request->chain))
		return false;
	if (!span_read(&request->chain.readable, &header, sizeof(header)) ||
	    request->chain.writable.len == 0) {
		virtio_fault(&blk->device, "a request lacks its header or its status");
		return false;
	}
	if (serve_request(request, &header))
		return true;
	virtq_unpop(blk->device.queue, 1);
	return false;
}

static bool work(struct virtio_device *device)
{
	struct blk *blk = blk_of(device);
	unsigned budget = VIRTIO_WORK_BUDGET;

	complete_all_done(blk);
	blk->busy = true;
	while (budget > 0 && take_request(blk))
		budget--;
	blk->busy = false;
	return budget == 0;
}

static void settle(struct virtio_device *device)
{
	struct blk *blk = blk_of(device);

	blk->busy = true;
	disk_drain(blk->disk);
	blk->busy = false;
	complete_all_done(blk);
	loop_ring(device->kick.fd); /* for requests that were waiting on those */
}

static void reset(struct virtio_device *device)
{
	struct request *all = blk_of(device)->request;

	for (struct request *request = all; request < all + DISK_OPS_MAX; request++)
		if (request->phase == REQUEST_IN_FLIGHT)
			request->phase = REQUEST_ORPHANED;
		else if (request->phase == REQUEST_DONE)
			request->phase = REQUEST_IDLE;
}

static void blk_free(struct virtio_device *device)
{
	struct blk *blk = blk_of(device);

	blk->busy = true;
	disk_free(blk->disk);
	for (size_t i = 0; i < DISK_OPS_MAX; i++)
		free(blk->request[i].buffer);
	free(blk);
}

static const struct virtio_kind blk_kind = {
	.name = "disk",
	.id = VIRTIO_ID_BLOCK,
	.queue_count = 1,
	.throttle_count = 1,
	.work = work,
	.reset = reset,
	.settle = settle,
	.free = blk_free,
};

struct virtio_device *blk_new(const struct virtio_host *host, struct disk *disk, struct error *err)
{
	struct blk *blk = NEW(struct blk);
	bool is_scratch = disk_is_writable(disk) && !disk_is_raw(disk);
	uint64_t bytes = disk_blocks(disk) * disk_block_bytes(disk);

	blk->disk = disk;
	if (!virtio_init(&blk->device, &blk_kind, host, err)) {
		virtio_free(&blk->device);
		return NULL;
	}
	for (size_t i = 0; i < DISK_OPS_MAX; i++)
		blk->request[i].blk = blk;

	/* No FLUSH: a disk that dies with its VM has nothing to make durable. */
	blk->device.features |= BIT(VIRTIO_BLK_F_SIZE_MAX) | BIT(VIRTIO_BLK_F_SEG_MAX) |
				BIT(VIRTIO_BLK_F_BLK_SIZE) |
				(is_scratch ? BIT(VIRTIO_BLK_F_DISCARD) : 0) |
				(disk_is_writable(disk) ? 0 : BIT(VIRTIO_BLK_F_RO));
	blk->config = (struct virtio_blk_config){
		.capacity = (is_scratch ? MiB(DISK_MIB_MAX) : bytes) / DISK_SECTOR,
		.size_max = SEGMENT_BYTES_MAX,
		.seg_max = SEGMENTS_MAX,
		.blk_size = disk_block_bytes(disk),
		.max_discard_sectors = DISCARD_BYTES_MAX / DISK_SECTOR,
		.max_discard_seg = 1,
		.discard_sector_alignment = DISK_BLOCK / DISK_SECTOR,
	};
	blk->device.config = &blk->config;
	blk->device.config_len = sizeof(blk->config);
	return &blk->device;
}

struct virtio_device *blk_new_drive(const struct virtio_host *host, int fd,
				    const struct vmm_drive *drive, struct error *err)
{
	_Static_assert(sizeof(drive->serial) == VIRTIO_BLK_ID_BYTES, "it is copied whole");

	struct disk *disk = disk_new_raw(host->loop, fd, !drive->is_read_only, err);
	struct virtio_device *device = disk ? blk_new(host, disk, err) : NULL;

	if (!device)
		return NULL;
	device->features |= drive->has_cache ? BIT(VIRTIO_BLK_F_FLUSH) : 0;
	memcpy(blk_of(device)->serial, drive->serial, VIRTIO_BLK_ID_BYTES);
	return device;
}

bool blk_swap_file(struct virtio_device *device, int fd, struct error *err)
{
	struct blk *blk = blk_of(device);

	virtio_settle(device);
	if (!disk_swap(blk->disk, fd, err))
		return false;

	uint64_t sectors = disk_blocks(blk->disk);

	virtio_change_config(device, &blk->config.capacity, &sectors, sizeof(sectors));
	return true;
}
