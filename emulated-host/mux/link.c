#include "emulated-host/mux/link.h"

#include <string.h>

#include "common/scope.h"

#define CONGESTED_BYTES KiB(128)
#define RECEIVE_BYTES KiB(256)

void mux_link_send(struct mux_link *link, struct mux_header header, const void *payload)
{
	buf_add(&link->out.buf, &header, sizeof(header));
	buf_add(&link->out.buf, payload, header.len);
}

bool mux_link_congested(const struct mux_link *link)
{
	return mux_queue_len(&link->out) >= CONGESTED_BYTES;
}

bool mux_link_flush(struct mux_link *link, struct error *err)
{
	return mux_queue_write(&link->out, link->fd) || fail_errno(err, "cannot write to the link");
}

/* A virtio port gives one page per read, so a short read does not mean that it is empty. */
static bool fill(struct mux_link *link, struct error *err)
{
	size_t held = link->in.buf.len;
	char *room = buf_extend(&link->in.buf, RECEIVE_BYTES);
	size_t total = 0;
	ssize_t got;

	do
		got = read(link->fd, room + total, RECEIVE_BYTES - total);
	while (got > 0 && (total += (size_t)got) < RECEIVE_BYTES);
	buf_truncate(&link->in.buf, held + total);

	/* What came before a failure counts; the next call meets the failure again. */
	if (total > 0)
		return true;
	if (got == 0)
		return fail_as(err, ERROR_CLOSED, "the link closed");
	return errno == EAGAIN || fail_errno(err, "cannot read from the link");
}

bool mux_link_receive(struct mux_link *link, mux_frame_handler *handle, void *context,
		      struct error *err)
{
	struct mux_header header;

	if (!fill(link, err))
		return false;
	while (mux_queue_len(&link->in) >= sizeof(header)) {
		const char *frame = mux_queue_front(&link->in);

		memcpy(&header, frame, sizeof(header));
		if (header.type >= MUX_FRAME_TYPES || header.len > MUX_PAYLOAD_MAX)
			return fail_as(err, ERROR_INVALID, "the link carries a malformed frame");
		if (mux_queue_len(&link->in) < sizeof(header) + header.len)
			break;
		if (!handle(context, &header, frame + sizeof(header), err))
			return false;
		mux_queue_drop(&link->in, sizeof(header) + header.len);
	}
	return true;
}

void mux_link_release(struct mux_link *link)
{
	close_fd(&link->fd);
	buf_release(&link->in.buf);
	buf_release(&link->out.buf);
}
