#include "vmm/virtio/vsock_stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_BYTES KiB(64)
#define SHUTDOWN_BOTH (VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND)

static size_t backlog_len(const struct vsock_backlog *backlog)
{
	return backlog->end - backlog->start;
}

/* Makes room for `len` more bytes, which the caller knows to fit in `capacity`. */
static uint8_t *backlog_room(struct vsock_backlog *backlog, size_t len, size_t capacity)
{
	if (!backlog->bytes)
		backlog->bytes = xreallocarray(NULL, capacity, 1);
	if (backlog->start == backlog->end || backlog->end + len > capacity) {
		backlog->end -= backlog->start;
		memmove(backlog->bytes, backlog->bytes + backlog->start, backlog->end);
		backlog->start = 0;
	}
	return backlog->bytes + backlog->end;
}

void vsock_stream_release(struct vsock_stream *stream)
{
	free(stream->to_host.bytes);
	free(stream->to_guest.bytes);
}

/*
 * Makes the host's writes fail. A writer that waits in poll() is woken only by room, so what it has
 * written is thrown away. That ends, since a Unix socket takes no more once it is shut down.
 */
static void stop_reading(struct vsock_stream *stream)
{
	char unwanted[KiB(16)];

	if (stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_RCV)
		return;
	stream->guest_shutdown |= VIRTIO_VSOCK_SHUTDOWN_RCV;
	shutdown(stream->fd, SHUT_RD);
	while (read(stream->fd, unwanted, sizeof(unwanted)) > 0)
		continue;
}

static void reset(struct vsock_stream *stream)
{
	stop_reading(stream);
	if (stream->phase != VSOCK_DRAINING)
		stream->phase = stream->phase == VSOCK_NEW ? VSOCK_DRAINING : VSOCK_RESETTING;
}

/* From the guest to the host. */

/* Returns how much is dealt with. Once the host has stopped reading, that is everything. */
static size_t forward(struct vsock_stream *stream, struct iovec *pieces, size_t count, size_t len)
{
	struct msghdr message = { .msg_iov = pieces, .msg_iovlen = count };
	ssize_t put = sendmsg(stream->fd, &message, MSG_NOSIGNAL);

	if (put < 0 && errno != EAGAIN) {
		reset(stream);
		return len;
	}
	stream->forwarded += (uint32_t)MAX(put, 0);
	return (size_t)MAX(put, 0);
}

static void flush(struct vsock_stream *stream)
{
	struct vsock_backlog *backlog = &stream->to_host;
	size_t len = backlog_len(backlog);

	if (len > 0)
		backlog->start += forward(
			stream, &(struct iovec){ backlog->bytes + backlog->start, len }, 1, len);
	if (backlog_len(backlog) == 0 && (stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND))
		shutdown(stream->fd, SHUT_WR);
}

static void receive_data(struct vsock_stream *stream, struct span *payload)
{
	struct vsock_backlog *backlog = &stream->to_host;

	if (payload->len > VSOCK_WINDOW - backlog_len(backlog) ||
	    (stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND)) {
		reset(stream);
		return;
	}
	if (backlog_len(backlog) == 0)
		span_skip(payload, forward(stream, payload->piece + payload->first,
					   payload->end - payload->first, payload->len));

	size_t rest = payload->len;

	if (rest > 0) {
		span_read(payload, backlog_room(backlog, rest, VSOCK_WINDOW), rest);
		backlog->end += rest;
	}
}

static void receive_shutdown(struct vsock_stream *stream, uint32_t flags)
{
	if (flags & VIRTIO_VSOCK_SHUTDOWN_RCV)
		stop_reading(stream);
	stream->guest_shutdown |= flags & SHUTDOWN_BOTH;
	if (stream->guest_shutdown == SHUTDOWN_BOTH)
		reset(stream); /* which is how a clean close is acknowledged */
	flush(stream);
}

static void receive_reset(struct vsock_stream *stream)
{
	stop_reading(stream);
	stream->phase = VSOCK_DRAINING;
}

void vsock_stream_receive(struct vsock_stream *stream, const struct virtio_vsock_hdr *header,
			  struct span *payload)
{
	bool open = stream->phase == VSOCK_OPEN;

	stream->guest_window = header->buf_alloc;
	stream->guest_forwarded = header->fwd_cnt;

	if (header->op == VIRTIO_VSOCK_OP_RST)
		receive_reset(stream);
	else if (header->op == VIRTIO_VSOCK_OP_RESPONSE && stream->phase == VSOCK_CONNECTING)
		stream->phase = VSOCK_OPEN;
	else if (header->op == VIRTIO_VSOCK_OP_RW && open)
		receive_data(stream, payload);
	else if (header->op == VIRTIO_VSOCK_OP_SHUTDOWN && open)
		receive_shutdown(stream, header->flags);
	else if (header->op == VIRTIO_VSOCK_OP_CREDIT_REQUEST && open)
		stream->credit_requested = true;
	else if (header->op != VIRTIO_VSOCK_OP_CREDIT_UPDATE)
		reset(stream);
}

/* From the host to the guest. */

static void refill(struct vsock_stream *stream)
{
	struct vsock_backlog *backlog = &stream->to_guest;

	if (backlog_len(backlog) > 0 || !stream->readable || stream->host_ended)
		return;

	ssize_t got = read(stream->fd, backlog_room(backlog, READ_BYTES, READ_BYTES), READ_BYTES);

	if (got > 0)
		backlog->end += (size_t)got;
	else if (got < 0 && errno == EAGAIN)
		stream->readable = false;
	else
		stream->host_ended = true;
}

/* A caller that wrote before it hung up is still owed the delivery. */
static void drop_if_abandoned(struct vsock_stream *stream)
{
	if (!stream->hung_up || (stream->phase != VSOCK_NEW && stream->phase != VSOCK_CONNECTING))
		return;
	refill(stream);
	if (stream->host_ended)
		reset(stream);
}

void vsock_stream_on_socket(struct vsock_stream *stream, uint32_t events)
{
	stream->readable |= (events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0;
	stream->hung_up |= (events & (EPOLLHUP | EPOLLERR)) != 0;
	if (backlog_len(&stream->to_host) > 0)
		flush(stream);
	drop_if_abandoned(stream);
}

/* A guest that claims to have taken more than it was sent gets nothing. */
static size_t sendable(const struct vsock_stream *stream)
{
	uint32_t in_flight = stream->sent - stream->guest_forwarded;
	size_t credit = in_flight < stream->guest_window ? stream->guest_window - in_flight : 0;

	return MIN(credit, backlog_len(&stream->to_guest));
}

/* Linux sends no more than its own window either, so tell it well before that is used up. */
static bool owes_credit(const struct vsock_stream *stream)
{
	return stream->credit_requested || stream->forwarded - stream->forwarded_as_told >
						   MIN(VSOCK_WINDOW, stream->guest_window) / 4;
}

static enum virtio_vsock_op next_op(const struct vsock_stream *stream)
{
	bool guest_listens = !(stream->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_RCV);

	if (stream->phase == VSOCK_NEW)
		return VIRTIO_VSOCK_OP_REQUEST;
	if (stream->phase == VSOCK_ACCEPTING)
		return VIRTIO_VSOCK_OP_RESPONSE;
	if (stream->phase == VSOCK_RESETTING)
		return VIRTIO_VSOCK_OP_RST;
	if (stream->phase != VSOCK_OPEN)
		return VIRTIO_VSOCK_OP_INVALID;
	if (guest_listens && sendable(stream) > 0)
		return VIRTIO_VSOCK_OP_RW;
	if (stream->hung_up && (stream->host_ended || !guest_listens))
		return VIRTIO_VSOCK_OP_RST;
	if (stream->host_ended && !stream->host_end_told)
		return VIRTIO_VSOCK_OP_SHUTDOWN;
	return owes_credit(stream) ? VIRTIO_VSOCK_OP_CREDIT_UPDATE : VIRTIO_VSOCK_OP_INVALID;
}

bool vsock_stream_has_packet(struct vsock_stream *stream)
{
	if (stream->phase == VSOCK_OPEN)
		refill(stream);
	return next_op(stream) != VIRTIO_VSOCK_OP_INVALID;
}

void vsock_stream_make_packet(struct vsock_stream *stream, struct virtio_vsock_hdr *header,
			      struct span *room)
{
	enum virtio_vsock_op op = next_op(stream);

	header->op = (uint16_t)op;
	header->buf_alloc = VSOCK_WINDOW;
	header->fwd_cnt = stream->forwarded_as_told = stream->forwarded;
	stream->credit_requested = false;

	if (op == VIRTIO_VSOCK_OP_RW) {
		header->len = (uint32_t)MIN(sendable(stream), room->len);
		span_write(room, stream->to_guest.bytes + stream->to_guest.start, header->len);
		stream->to_guest.start += header->len;
		stream->sent += header->len;
	} else if (op == VIRTIO_VSOCK_OP_SHUTDOWN) {
		header->flags = VIRTIO_VSOCK_SHUTDOWN_SEND;
		stream->host_end_told = true;
	} else if (op == VIRTIO_VSOCK_OP_REQUEST) {
		stream->phase = VSOCK_CONNECTING;
	} else if (op == VIRTIO_VSOCK_OP_RESPONSE) {
		stream->phase = VSOCK_OPEN;
	} else if (op == VIRTIO_VSOCK_OP_RST) {
		stream->phase = VSOCK_DRAINING;
	}
}

bool vsock_stream_is_over(const struct vsock_stream *stream)
{
	return stream->phase == VSOCK_DRAINING && backlog_len(&stream->to_host) == 0;
}
