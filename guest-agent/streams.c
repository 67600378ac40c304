#include "guest-agent/streams.h"

#include <fcntl.h>
#include <poll.h>

#include "common/agent_protocol.h"

/* How long what a process left behind, such as a `tee`, may go on writing after it. */
#define LINGER_MS 200

/*
 * A frame costs far more than a write to a pipe. So small writes that follow each other within this
 * time are left to gather for as long again. The first after a pause goes at once.
 */
#define GATHER_MS 2
#define SMALL_BYTES KiB(8)

enum { WATCH_HOST = 3, WATCH_END, WATCH_COUNT };

struct carrier {
	struct streams *streams;
	struct frame input; /* what is left of the latest, in the reader's buffer */
	int64_t last_small_at;
	bool gathering;
	char output[FRAME_DATA_MAX];
};

int streams_add_pipe(struct streams *streams, int index, struct error *err)
{
	int ends[2], theirs = index != STDIN_FILENO;

	if (pipe2(ends, O_CLOEXEC) < 0) {
		fail_errno(err, "cannot make a pipe");
		return -1;
	}
	streams->pipe[index] = ends[!theirs];
	io_set_nonblocking(streams->pipe[index]);

	/* So that the user may open it again, as /dev/stdout or the like. */
	if (fchown(ends[theirs], GUEST_UID, GUEST_UID) < 0) {
		fail_errno(err, "cannot give a pipe away");
		close_fd(&ends[theirs]);
	}
	return ends[theirs];
}

void streams_close(struct streams *streams)
{
	for (size_t i = 0; i < ARRAY_LEN(streams->pipe); i++)
		close_fd(&streams->pipe[i]);
}

/* Takes the next piece of input, if it has arrived and somebody may still read it. */
static bool fetch_input(struct carrier *carrier, struct error *err)
{
	struct frame *input = &carrier->input;
	int *pipe = &carrier->streams->pipe[STDIN_FILENO];

	if (input->len > 0 || *pipe < 0)
		return true;
	if (!frame_read(carrier->streams->reader, input, WAIT_UNTIL(0), err))
		return err->kind == ERROR_TIMEOUT;
	if (input->type != FRAME_STDIN)
		return fail(err, "a frame of type %d came as input", input->type);
	if (input->len == 0)
		close_fd(pipe);
	return true;
}

static void feed_input(struct carrier *carrier)
{
	int *pipe = &carrier->streams->pipe[STDIN_FILENO];
	ssize_t put = write(*pipe, carrier->input.data, carrier->input.len);

	if (put > 0) {
		carrier->input.data += put;
		carrier->input.len -= (size_t)put;
	} else if (errno != EAGAIN) {
		close_fd(pipe);
	}
}

/* With `last`, an empty pipe is closed even if somebody still holds its other end. */
static bool carry_output(struct carrier *carrier, int index, bool last, struct error *err)
{
	int *pipe = &carrier->streams->pipe[index];
	ssize_t got = read(*pipe, carrier->output, sizeof(carrier->output));

	if (got <= 0) {
		if (got == 0 || last)
			close_fd(pipe);
		return true;
	}
	carrier->gathering =
		(size_t)got < SMALL_BYTES && now_ms() - carrier->last_small_at <= 2 * GATHER_MS;

	bool sent = frame_write(carrier->streams->sock,
				index == STDOUT_FILENO ? FRAME_STDOUT : FRAME_STDERR,
				carrier->output, (size_t)got, WAIT_FOREVER, err);

	if ((size_t)got < SMALL_BYTES)
		carrier->last_small_at = now_ms();
	return sent;
}

static bool has_output(const struct streams *streams)
{
	return streams->pipe[STDOUT_FILENO] >= 0 || streams->pipe[STDERR_FILENO] >= 0;
}

/* Waits for anything to do, and does it. `*ended` says whether `end_fd` became readable. */
static bool take_turn(struct carrier *carrier, int end_fd, int64_t deadline, bool *ended,
		      struct error *err)
{
	const struct streams *streams = carrier->streams;
	bool wants_input = carrier->input.len == 0 && streams->pipe[STDIN_FILENO] >= 0;
	struct pollfd watch[WATCH_COUNT] = {
		[STDIN_FILENO] = { wants_input ? -1 : streams->pipe[STDIN_FILENO], POLLOUT, 0 },
		[STDOUT_FILENO] = { streams->pipe[STDOUT_FILENO], POLLIN, 0 },
		[STDERR_FILENO] = { streams->pipe[STDERR_FILENO], POLLIN, 0 },
		[WATCH_HOST] = { streams->sock, wants_input ? POLLIN : POLLRDHUP, 0 },
		[WATCH_END] = { end_fd, POLLIN, 0 },
	};

	if (carrier->gathering)
		poll(&watch[WATCH_END], 1, GATHER_MS);
	carrier->gathering = false;
	if (poll(watch, WATCH_COUNT, timeout_until(deadline)) < 0)
		return errno == EINTR || fail_errno(err, "cannot poll");

	*ended = watch[WATCH_END].revents != 0;
	if (!wants_input && watch[WATCH_HOST].revents)
		return fail(err, "the host hung up");
	for (int index = STDOUT_FILENO; index <= STDERR_FILENO; index++)
		if (watch[index].revents && !carry_output(carrier, index, false, err))
			return false;
	if (watch[STDIN_FILENO].revents)
		feed_input(carrier);
	return !(watch[STDIN_FILENO].revents || watch[WATCH_HOST].revents) ||
	       fetch_input(carrier, err);
}

bool streams_carry(struct streams *streams, const struct process *process, int64_t deadline,
		   struct streams_outcome *outcome, struct error *err)
{
	scoped_heap struct carrier *carrier = NEW(struct carrier);
	bool ended = false;

	*outcome = (struct streams_outcome){ 0 };
	carrier->streams = streams;
	if (!fetch_input(carrier, err)) /* what the reader has read ahead */
		return false;
	while (!ended) {
		if (!take_turn(carrier, process->ended_fd, deadline, &ended, err))
			return false;
		/* It may have ended while the host kept us waiting. */
		if (now_ms() >= deadline &&
		    !io_wait(process->ended_fd, POLLIN, WAIT_UNTIL(0), err)) {
			outcome->timed_out = true;
			deadline = NO_DEADLINE;
			cgroup_kill(process->cgroup);
		}
	}

	outcome->ended_at = now_ms();
	deadline = outcome->ended_at + LINGER_MS;
	while (has_output(streams) && now_ms() < deadline)
		if (!take_turn(carrier, -1, deadline, &ended, err))
			return false;

	cgroup_kill(process->cgroup);
	for (int index = STDOUT_FILENO; index <= STDERR_FILENO; index++)
		while (streams->pipe[index] >= 0)
			if (!carry_output(carrier, index, true, err))
				return false;
	return true;
}
