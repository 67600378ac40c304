#include "vmm/virtio/blk.h"

#include <linux/virtio_blk.h>
#include <linux/virtio_ids.h>
#include <sys/timerfd.h>

#include "common/bucket.h"

#define SECTOR 512
#define SECTORS_PER_BLOCK (DISK_BLOCK / SECTOR)
#define SEGMENTS_MAX 32
#define SEGMENT_BYTES_MAX KiB(16)
#define REQUEST_BYTES (SEGMENTS_MAX * SEGMENT_BYTES_MAX)
#define DISCARD_BYTES_MAX MiB(128) /* one of ext4's block groups */

struct request {
	struct blk *blk;
	bool in_flight;
	struct virtq_chain chain;
	struct disk_op op;
	uint8_t *buffer; /* so that the guest never sees a block half sealed, or changes one */
};

struct blk {
	struct virtio_device device;
	struct virtio_blk_config config;
	struct disk *disk;
	bool busy; /* in work() or settle(), whose callers tell the driver */
	struct request request[DISK_OPS_MAX];

	struct bucket bytes, requests;
	bool throttled; /* until `timer` rings */
	struct watch timer;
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

static void disk_done(struct disk_op *op, const char *failure)
{
	struct request *request = container_of(op, struct request, op);
	struct blk *blk = request->blk;
	size_t len = op->writing ? 0 : op->count * DISK_BLOCK;

	request->in_flight = false;
	if (failure) {
		/* An error in the guest would come long after its write() had seemed to succeed. */
		ending_declare(blk->device.host.ending, VMM_END_HOST,
			       "the host could not %s the VM's disk: %s",
			       op->writing ? "write" : "read", failure);
	} else if (blk->device.live) {
		span_write(&request->chain.writable, op->data, len);
		complete(request, VIRTIO_BLK_S_OK, len);
		if (!blk->busy)
			virtio_serve(&blk->device);
	}
}

/* Fills in the request's `op`, or says why not. */
static uint8_t aim(struct request *request, bool writing, uint64_t sector, uint64_t len)
{
	const struct disk *disk = request->blk->disk;
	uint64_t block = sector / SECTORS_PER_BLOCK, count = len / DISK_BLOCK;

	if (sector % SECTORS_PER_BLOCK || len % DISK_BLOCK || block + count > disk_blocks(disk) ||
	    (writing && !disk_is_writable(disk)))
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
	    range.num_sectors > DISCARD_BYTES_MAX / SECTOR)
		return VIRTIO_BLK_S_IOERR;
	if (range.flags)
		return VIRTIO_BLK_S_UNSUPP;
	return aim(request, true, range.sector, (uint64_t)range.num_sectors * SECTOR);
}

static uint8_t decode(struct request *request, const struct virtio_blk_outhdr *header)
{
	bool writing = header->type == VIRTIO_BLK_T_OUT;
	size_t len = writing ? request->chain.readable.len : request->chain.writable.len - 1;

	if (header->type == VIRTIO_BLK_T_DISCARD && disk_is_writable(request->blk->disk))
		return decode_discard(request);
	if (!writing && header->type != VIRTIO_BLK_T_IN)
		return VIRTIO_BLK_S_UNSUPP;
	return len > REQUEST_BYTES ? VIRTIO_BLK_S_IOERR
				   : aim(request, writing, header->sector, len);
}

static bool must_wait(const struct blk *blk, const struct disk_op *op)
{
	for (size_t i = 0; i < DISK_OPS_MAX; i++) {
		const struct disk_op *other = &blk->request[i].op;

		if (blk->request[i].in_flight && (op->writing || other->writing) &&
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
		span_read(&request->chain.readable, op->data, op->count * DISK_BLOCK);
	request->in_flight = true;
	disk_start(request->blk->disk, op);
}

static struct request *idle_request(struct blk *blk)
{
	for (size_t i = 0; i < DISK_OPS_MAX; i++)
		if (!blk->request[i].in_flight)
			return &blk->request[i];
	return NULL;
}

static void charge(struct blk *blk, uint64_t blocks)
{
	int64_t now = now_ms();
	int64_t bytes_paid = bucket_take(&blk->bytes, (uint32_t)(blocks * DISK_BLOCK), now);
	int64_t request_paid = bucket_take(&blk->requests, 1, now);
	int64_t paid = MAX(bytes_paid, request_paid);
	struct itimerspec then = { .it_value = { paid / 1000, paid % 1000 * 1000000 } };

	blk->throttled = paid > now;
	if (blk->throttled)
		timerfd_settime(blk->timer.fd, TFD_TIMER_ABSTIME, &then, NULL);
}

static void timer_rang(struct watch *timer, uint32_t events)
{
	struct blk *blk = container_of(timer, struct blk, timer);

	(void)events;
	blk->throttled = false;
	virtio_serve(&blk->device);
}

/* False when there is nothing to do until a kick, a completion or the timer. */
static bool take_request(struct blk *blk)
{
	struct request *request = idle_request(blk);
	struct virtio_blk_outhdr header;

	if (!request || blk->throttled || !virtq_pop(blk->device.queue, &request->chain))
		return false;
	if (!span_read(&request->chain.readable, &header, sizeof(header)) ||
	    request->chain.writable.len == 0) {
		virtio_fault(&blk->device, "a request lacks its header or its status");
		return false;
	}

	uint8_t status = decode(request, &header);

	if (status != VIRTIO_BLK_S_OK) {
		charge(blk, 0);
		complete(request, status, 0);
	} else if (must_wait(blk, &request->op)) {
		virtq_unpop(blk->device.queue, 1);
		return false;
	} else if (header.type == VIRTIO_BLK_T_DISCARD) {
		charge(blk, 0);
		disk_discard(blk->disk, request->op.block, request->op.count);
		complete(request, status, 0);
	} else {
		charge(blk, request->op.count);
		virtio_count(&blk->device, request->op.writing, request->op.count * DISK_BLOCK);
		start(request);
	}
	return true;
}

static bool work(struct virtio_device *device)
{
	struct blk *blk = blk_of(device);
	unsigned budget = VIRTIO_WORK_BUDGET;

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
	loop_ring(device->kick.fd); /* for requests that were waiting on those */
}

static void blk_free(struct virtio_device *device)
{
	struct blk *blk = blk_of(device);

	loop_close(device->host.loop, &blk->timer);
	disk_free(blk->disk);
	for (size_t i = 0; i < DISK_OPS_MAX; i++)
		free(blk->request[i].buffer);
	free(blk);
}

static const struct virtio_kind blk_kind = {
	.name = "disk",
	.id = VIRTIO_ID_BLOCK,
	.queue_count = 1,
	.work = work,
	.settle = settle,
	.free = blk_free,
};

struct virtio_device *blk_new(const struct virtio_host *host, struct disk *disk, struct error *err)
{
	struct blk *blk = NEW(struct blk);
	bool writable = disk_is_writable(disk);

	blk->disk = disk;
	blk->timer = (struct watch){ -1, timer_rang };
	if (!virtio_init(&blk->device, &blk_kind, host, err)) {
		virtio_free(&blk->device);
		return NULL;
	}
	for (size_t i = 0; i < DISK_OPS_MAX; i++)
		blk->request[i].blk = blk;

	/* No FLUSH: a disk that dies with its VM has nothing to make durable. */
	blk->device.features |= BIT(VIRTIO_BLK_F_SIZE_MAX) | BIT(VIRTIO_BLK_F_SEG_MAX) |
				BIT(VIRTIO_BLK_F_BLK_SIZE) |
				BIT(writable ? VIRTIO_BLK_F_DISCARD : VIRTIO_BLK_F_RO);
	blk->config = (struct virtio_blk_config){
		.capacity =
			(writable ? MiB(DISK_MIB_MAX) : disk_blocks(disk) * DISK_BLOCK) / SECTOR,
		.size_max = SEGMENT_BYTES_MAX,
		.seg_max = SEGMENTS_MAX,
		.blk_size = DISK_BLOCK,
		.max_discard_sectors = DISCARD_BYTES_MAX / SECTOR,
		.max_discard_seg = 1,
		.discard_sector_alignment = SECTORS_PER_BLOCK,
	};
	blk->device.config = &blk->config;
	blk->device.config_len = sizeof(blk->config);
	return &blk->device;
}

bool blk_limit(struct virtio_device *device, const struct disk_rates *rates, struct error *err)
{
	struct blk *blk = blk_of(device);
	uint64_t bytes = MiB(MIN(rates->mib, UINT32_MAX));

	blk->bytes = bucket_full(bytes, bytes);
	blk->requests = bucket_full(rates->requests, rates->requests);
	blk->timer.fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (blk->timer.fd < 0)
		return fail_errno(err, "cannot make a timer");
	return loop_add(device->host.loop, &blk->timer, EPOLLIN | EPOLLET, err);
}
