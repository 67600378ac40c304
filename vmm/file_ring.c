#include "vmm/file_ring.h"

#include <liburing.h>
#include <string.h>

struct outcome {
	struct file_op *op;
	ssize_t result; /* a count, or minus an errno */
};

struct file_ring {
	struct loop *loop;
	struct watch bell; /* rung for each completion */
	int fds[FILE_RING_FILES_MAX];
	unsigned in_flight;

	bool has_uring;
	struct io_uring uring;

	/* Without io_uring an operation is done at once, and waits here for the loop. */
	struct outcome finished[FILE_RING_DEPTH];
	unsigned finished_count;
};

/*
 * What a ring does passes no seccomp filter. So it starts disabled, and is held to reading and
 * writing its registered files before it is enabled. A swappable one may do two things more.
 */
static bool open_uring(struct file_ring *ring, unsigned file_count, bool is_swappable)
{
	static const struct io_uring_restriction allowed[] = {
		{ .opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_READ },
		{ .opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_WRITE },
		{ .opcode = IORING_RESTRICTION_SQE_FLAGS_REQUIRED, .sqe_flags = IOSQE_FIXED_FILE },
		{ .opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_FSYNC },
		{ .opcode = IORING_RESTRICTION_REGISTER_OP,
		  .register_op = IORING_REGISTER_FILES_UPDATE },
	};
	unsigned allowed_count = ARRAY_LEN(allowed) - (is_swappable ? 0 : 2);

	if (io_uring_queue_init(FILE_RING_DEPTH, &ring->uring, IORING_SETUP_R_DISABLED) < 0)
		return false;

	unsigned fd = (unsigned)ring->uring.ring_fd;

	if (io_uring_register(fd, IORING_REGISTER_FILES, ring->fds, file_count) == 0 &&
	    io_uring_register(fd, IORING_REGISTER_EVENTFD, &ring->bell.fd, 1) == 0 &&
	    io_uring_register(fd, IORING_REGISTER_RESTRICTIONS, allowed, allowed_count) == 0 &&
	    io_uring_register(fd, IORING_REGISTER_ENABLE_RINGS, NULL, 0) == 0)
		return true;
	io_uring_queue_exit(&ring->uring);
	return false;
}

static void start_plainly(struct file_ring *ring, struct file_op *op)
{
	int fd = ring->fds[op->file];
	ssize_t result = op->syncing   ? fdatasync(fd)
			 : op->writing ? pwrite(fd, op->data, op->len, (off_t)op->offset)
				       : pread(fd, op->data, op->len, (off_t)op->offset);

	ring->finished[ring->finished_count++] =
		(struct outcome){ op, result < 0 ? -errno : result };
	loop_ring(ring->bell.fd);
}

/* What the kernel has no memory to take stays in the ring, and the loop tries again. */
static void submit(struct file_ring *ring)
{
	if (io_uring_sq_ready(&ring->uring) > 0)
		io_uring_submit(&ring->uring);
	if (io_uring_sq_ready(&ring->uring) > 0)
		loop_ring(ring->bell.fd);
}

void file_ring_start(struct file_ring *ring, struct file_op *op)
{
	ring->in_flight++;
	if (!ring->has_uring) {
		start_plainly(ring, op);
		return;
	}

	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);

	if (op->syncing)
		io_uring_prep_fsync(sqe, (int)op->file, IORING_FSYNC_DATASYNC);
	else
		io_uring_prep_rw(op->writing ? IORING_OP_WRITE : IORING_OP_READ, sqe, (int)op->file,
				 op->data, (unsigned)op->len, op->offset);
	io_uring_sqe_set_flags(sqe, IOSQE_FIXED_FILE);
	io_uring_sqe_set_data(sqe, op);
	submit(ring);
}

static bool next_outcome(struct file_ring *ring, struct outcome *outcome)
{
	struct io_uring_cqe *cqe;

	if (ring->finished_count > 0) {
		*outcome = ring->finished[0];
		memmove(ring->finished, ring->finished + 1,
			--ring->finished_count * sizeof(*outcome));
		return true;
	}
	if (!ring->has_uring || io_uring_peek_cqe(&ring->uring, &cqe) != 0)
		return false;
	*outcome = (struct outcome){ io_uring_cqe_get_data(cqe), cqe->res };
	io_uring_cqe_seen(&ring->uring, cqe);
	return true;
}

static void finish(struct file_ring *ring, struct file_op *op, ssize_t result)
{
	ring->in_flight--;
	if (result > 0) {
		op->data += result;
		op->offset += (size_t)result;
		op->len -= (size_t)result;
	}
	if (op->len == 0 && result >= 0)
		op->done(op, 0);
	else if (result > 0 || result == -EINTR || result == -EAGAIN)
		file_ring_start(ring, op);
	else
		op->done(op, result == 0 ? ENODATA : (int)-result);
}

/* Takes what was in flight and no more: whatever a `done` starts will ring the bell again. */
static void reap(struct watch *bell, uint32_t events)
{
	struct file_ring *ring = container_of(bell, struct file_ring, bell);
	struct outcome outcome;

	(void)events;
	if (ring->has_uring)
		submit(ring);
	for (unsigned left = ring->in_flight; left > 0 && next_outcome(ring, &outcome); left--)
		finish(ring, outcome.op, outcome.result);
}

void file_ring_drain(struct file_ring *ring)
{
	while (ring->in_flight > 0) {
		if (ring->has_uring)
			io_uring_submit_and_wait(&ring->uring, 1);
		reap(&ring->bell, 0);
	}
}

static struct file_ring *new_ring(struct loop *loop, const int *fds, unsigned count,
				  bool is_swappable, struct error *err)
{
	struct file_ring *ring = NEW(struct file_ring);

	ring->loop = loop;
	ring->bell.ready = reap;
	memcpy(ring->fds, fds, count * sizeof(*fds));
	if (!loop_add_bell(loop, &ring->bell, err)) {
		file_ring_free(ring);
		return NULL;
	}
	ring->has_uring = open_uring(ring, count, is_swappable);
	return ring;
}

struct file_ring *file_ring_new(struct loop *loop, const int *fds, unsigned count,
				struct error *err)
{
	return new_ring(loop, fds, count, false, err);
}

struct file_ring *file_ring_new_swappable(struct loop *loop, int fd, struct error *err)
{
	return new_ring(loop, &fd, 1, true, err);
}

bool file_ring_swap(struct file_ring *ring, int fd, struct error *err)
{
	struct io_uring_files_update update = { .fds = (uintptr_t)&fd };
	int result = ring->has_uring ? io_uring_register((unsigned)ring->uring.ring_fd,
							 IORING_REGISTER_FILES_UPDATE, &update, 1)
				     : 0;

	if (result < 0)
		return fail(err, "io_uring refuses the file: %s", strerrordesc_np(-result));
	*ring->fds = fd;
	return true;
}

void file_ring_free(struct file_ring *ring)
{
	file_ring_drain(ring);
	if (ring->has_uring)
		io_uring_queue_exit(&ring->uring);
	loop_close(ring->loop, &ring->bell);
	free(ring);
}
