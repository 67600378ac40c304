/*
 * Sockets are watched edge-triggered, so one that waits for credit costs nothing. Streams with
 * something to send stand in line and send a frame each in turn. A stream's id is free again once
 * MUX_CLOSE has gone both ways.
 */
#include "emulated-host/mux/mux.h"

#include <assert.h>
#include <sys/epoll.h>

#include "common/io.h"
#include "emulated-host/mux/stream.h"

#define EVENTS_PER_RUN 64
#define RECONNECT_MS 10

struct mux {
	struct mux_owner owner;
	struct mux_link link;
	int epoll_fd;
	struct mux_stream *streams[MUX_STREAMS_MAX];
	size_t stream_count;
	TAILQ_HEAD(, mux_stream) line;
	int64_t reconnect_at; /* when to try again the servers that were busy */
	uint64_t delivered;
};

static struct mux_stream *add_stream(struct mux *mux, uint16_t id, uint32_t service)
{
	struct mux_stream *stream = NEW(struct mux_stream);

	*stream = (struct mux_stream){
		.link = &mux->link,
		.id = id,
		.service = service,
		.fd = -1,
		.faces_client = !mux->owner.connect,
		.credit = MUX_WINDOW,
	};
	mux->stream_count++;
	return mux->streams[id] = stream;
}

static void set_in_line(struct mux *mux, struct mux_stream *stream, bool in_line)
{
	if (in_line && !stream->in_line)
		TAILQ_INSERT_TAIL(&mux->line, stream, line);
	else if (!in_line && stream->in_line)
		TAILQ_REMOVE(&mux->line, stream, line);
	stream->in_line = in_line;
}

static void remove_stream(struct mux *mux, struct mux_stream *stream)
{
	set_in_line(mux, stream, false);
	mux->streams[stream->id] = NULL;
	mux->stream_count--;
	close_fd(&stream->fd);
	buf_release(&stream->inbox.buf);
	free(stream);
}

static void finish_stream(struct mux *mux, struct mux_stream *stream)
{
	/* Closing is not enough while a child process has a copy of the descriptor. */
	epoll_ctl(mux->epoll_fd, EPOLL_CTL_DEL, stream->fd, NULL);
	mux_stream_finish(stream);
}

/* Acts on whatever has changed for `stream`, which this may free. */
static void settle(struct mux *mux, struct mux_stream *stream)
{
	mux->delivered += mux_stream_deliver(stream);
	if (mux_stream_is_over(stream))
		finish_stream(mux, stream);
	if (stream->sent_close && stream->got_close)
		remove_stream(mux, stream);
	else
		set_in_line(mux, stream, mux_stream_can_send(stream));
}

static void attach(struct mux *mux, struct mux_stream *stream, int fd)
{
	struct epoll_event event = { EPOLLIN | EPOLLOUT | EPOLLET, { .ptr = stream } };

	stream->fd = fd;
	stream->readable = true;
	if (fd < 0 || epoll_ctl(mux->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		finish_stream(mux, stream);
	settle(mux, stream);
}

/* Returns false if the server is busy, which leaves the stream for a later try. */
static bool connect_stream(struct mux *mux, struct mux_stream *stream)
{
	struct error err;
	int fd = mux->owner.connect(mux->owner.context, stream->service, &err);

	if (fd < 0 && err.kind == ERROR_BUSY) {
		mux->reconnect_at = now_ms() + RECONNECT_MS;
		return false;
	}
	attach(mux, stream, fd);
	return true;
}

/* Asking a busy server once for each waiting stream would leave it no time to catch up. */
static void reconnect_streams(struct mux *mux)
{
	const struct mux_stream *turned_away = NULL;

	mux->reconnect_at = NO_DEADLINE;
	for (size_t id = 0; id < MUX_STREAMS_MAX; id++) {
		struct mux_stream *stream = mux->streams[id];
		bool waiting = stream && stream->fd < 0 && !stream->sent_close;

		if (!waiting || (turned_away && turned_away->service == stream->service))
			continue;
		if (!connect_stream(mux, stream))
			turned_away = stream;
	}
}

static bool handle_frame(void *context, const struct mux_header *header, const char *payload,
			 struct error *err)
{
	struct mux *mux = context;

	if (header->type == MUX_MESSAGE) {
		struct mux_message message = { header->value, payload, header->len };

		return mux->owner.receive(mux->owner.context, &message, err);
	}
	if (header->stream >= MUX_STREAMS_MAX)
		return fail_as(err, ERROR_INVALID, "there can be no stream %u", header->stream);

	struct mux_stream *stream = mux->streams[header->stream];

	if (!stream) {
		if (header->type != MUX_OPEN || !mux->owner.connect)
			return fail_as(err, ERROR_INVALID, "stream %u is not open", header->stream);
		connect_stream(mux, add_stream(mux, header->stream, header->value));
		return true;
	}
	if (!mux_stream_receive(stream, header, payload, err))
		return false;
	settle(mux, stream);
	return true;
}

static void handle_socket_events(struct mux *mux)
{
	struct epoll_event events[EVENTS_PER_RUN];
	int count = epoll_wait(mux->epoll_fd, events, EVENTS_PER_RUN, 0);

	for (int i = 0; i < count; i++) {
		struct mux_stream *stream = events[i].data.ptr;

		if (events[i].events & ~(uint32_t)EPOLLOUT)
			stream->readable = true;
		if (events[i].events & EPOLLHUP)
			stream->hung_up = true;
		settle(mux, stream);
	}
}

static void serve_line(struct mux *mux)
{
	while (!TAILQ_EMPTY(&mux->line) && !mux_link_congested(&mux->link)) {
		struct mux_stream *stream = TAILQ_FIRST(&mux->line);

		set_in_line(mux, stream, false);
		mux_stream_send(stream);
		settle(mux, stream);
	}
}

struct mux *mux_new(int link_fd, struct mux_owner owner, struct error *err)
{
	scoped(mux) *mux = NEW(struct mux);

	mux->owner = owner;
	mux->link.fd = link_fd;
	mux->reconnect_at = NO_DEADLINE;
	TAILQ_INIT(&mux->line);
	io_set_nonblocking(link_fd);
	mux->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (mux->epoll_fd < 0) {
		fail_errno(err, "cannot make an epoll set");
		return NULL;
	}
	return take(mux);
}

void mux_free(struct mux *mux)
{
	for (size_t id = 0; id < MUX_STREAMS_MAX; id++)
		if (mux->streams[id])
			remove_stream(mux, mux->streams[id]);
	mux_link_release(&mux->link);
	close_fd(&mux->epoll_fd);
	free(mux);
}

void mux_send(struct mux *mux, uint32_t kind, const void *data, size_t len)
{
	assert(len <= MUX_MESSAGE_MAX);
	mux_link_send(&mux->link, (struct mux_header){ MUX_MESSAGE, 0, kind, (uint32_t)len }, data);
}

void mux_open(struct mux *mux, uint32_t service, int socket)
{
	for (uint16_t id = 0; id < MUX_STREAMS_MAX; id++) {
		if (!mux->streams[id]) {
			mux_link_send(&mux->link, (struct mux_header){ MUX_OPEN, id, service, 0 },
				      NULL);
			attach(mux, add_stream(mux, id, service), socket);
			return;
		}
	}
	close(socket);
}

bool mux_run(struct mux *mux, struct pollfd *watched, size_t count, int64_t deadline,
	     struct error *err)
{
	enum { LINK, SOCKETS, WATCHED };
	bool has_output = mux_queue_len(&mux->link.out) > 0 || !TAILQ_EMPTY(&mux->line);
	struct pollfd fds[WATCHED + MUX_WATCHED_MAX] = {
		[LINK] = { .fd = mux->link.fd, .events = has_output ? POLLIN | POLLOUT : POLLIN },
		[SOCKETS] = { .fd = mux->epoll_fd, .events = POLLIN },
	};

	assert(count <= MUX_WATCHED_MAX);
	for (size_t i = 0; i < count; i++)
		fds[WATCHED + i] = (struct pollfd){ watched[i].fd, watched[i].events, 0 };
	if (poll(fds, WATCHED + count, timeout_until(MIN(deadline, mux->reconnect_at))) < 0 &&
	    errno != EINTR)
		return fail_errno(err, "cannot poll");
	for (size_t i = 0; i < count; i++)
		watched[i].revents = fds[WATCHED + i].revents;

	if ((fds[LINK].revents & ~POLLOUT) && !mux_link_receive(&mux->link, handle_frame, mux, err))
		return false;
	if (fds[SOCKETS].revents)
		handle_socket_events(mux);
	if (mux->reconnect_at != NO_DEADLINE && now_ms() >= mux->reconnect_at)
		reconnect_streams(mux);
	serve_line(mux);
	return mux_link_flush(&mux->link, err);
}

size_t mux_stream_count(const struct mux *mux)
{
	return mux->stream_count;
}

size_t mux_service_stream_count(const struct mux *mux, uint32_t service)
{
	size_t count = 0;

	for (size_t id = 0, left = mux->stream_count; left > 0; id++) {
		if (mux->streams[id]) {
			count += mux->streams[id]->service == service;
			left--;
		}
	}
	return count;
}

uint64_t mux_bytes_delivered(const struct mux *mux)
{
	return mux->delivered;
}
