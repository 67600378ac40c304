#include "common/frame.h"

#include <endian.h>
#include <string.h>

static const size_t length_limits[] = {
	[FRAME_FILE] = FRAME_JSON_MAX,
	[FRAME_FILE_DATA] = FRAME_DATA_MAX,
	[FRAME_START] = 0,
	[FRAME_STDIN] = FRAME_DATA_MAX,
	[FRAME_STDOUT] = FRAME_DATA_MAX,
	[FRAME_STDERR] = FRAME_DATA_MAX,
	[FRAME_EXIT] = FRAME_JSON_MAX,
	[FRAME_REQUEST] = FRAME_REQUEST_MAX,
	[FRAME_STARTED] = 0,
	[FRAME_ENDED] = FRAME_JSON_MAX,
	[FRAME_DONE] = FRAME_JSON_MAX,
	[FRAME_RESIZE] = FRAME_JSON_MAX,
	[FRAME_ITEM] = FRAME_JSON_MAX,
};

struct __attribute__((packed)) header {
	uint8_t type;
	uint32_t len;
};

_Static_assert(sizeof(struct header) == FRAME_HEADER_BYTES, "the header has no padding");

struct frame_reader {
	int fd;
	bool is_exact;
	char *bytes;
	size_t capacity;
	size_t start, end; /* what has been read and not yet taken */
};

struct frame_reader *frame_reader_new(int fd)
{
	struct frame_reader *reader = NEW(struct frame_reader);

	reader->fd = fd;
	reader->capacity = KiB(4);
	reader->bytes = xcalloc(reader->capacity, 1);
	return reader;
}

void frame_reader_free(struct frame_reader *reader)
{
	free(reader->bytes);
	free(reader);
}

void frame_reader_stay_exact(struct frame_reader *reader)
{
	reader->is_exact = true;
}

static bool fill(struct frame_reader *reader, size_t needed, struct wait wait, struct error *err)
{
	if (reader->end - reader->start >= needed)
		return true;

	reader->end -= reader->start;
	memmove(reader->bytes, reader->bytes + reader->start, reader->end);
	reader->start = 0;
	if (needed > reader->capacity) {
		reader->capacity = MAX(needed, FRAME_HEADER_BYTES + FRAME_DATA_MAX);
		reader->bytes = xreallocarray(reader->bytes, reader->capacity, 1);
	}
	while (reader->end < needed) {
		size_t room = (reader->is_exact ? needed : reader->capacity) - reader->end;
		ssize_t got =
			io_read_some(reader->fd, reader->bytes + reader->end, room, wait, err);

		if (got < 0)
			return false;
		reader->end += (size_t)got;
	}
	return true;
}

bool frame_read(struct frame_reader *reader, struct frame *frame, struct wait wait,
		struct error *err)
{
	struct header header;

	if (!fill(reader, sizeof(header), wait, err))
		return false;
	memcpy(&header, reader->bytes + reader->start, sizeof(header));

	size_t len = be32toh(header.len);

	if (header.type == 0 || header.type >= ARRAY_LEN(length_limits))
		return fail_as(err, ERROR_INVALID, "a frame has the unknown type %u", header.type);
	if (len > length_limits[header.type])
		return fail_as(err, ERROR_INVALID,
			       "a frame of type %u has %zu bytes; the limit is %zu", header.type,
			       len, length_limits[header.type]);
	if (!fill(reader, sizeof(header) + len, wait, err))
		return false;

	*frame = (struct frame){ header.type, reader->bytes + reader->start + sizeof(header), len };
	reader->start += sizeof(header) + len;
	return true;
}

json_t *frame_json(const struct frame *frame, struct error *err)
{
	return json_parse_object(frame->data, frame->len, err);
}

bool frame_write(int fd, enum frame_type type, const void *data, size_t len, struct wait wait,
		 struct error *err)
{
	struct header header = { (uint8_t)type, htobe32((uint32_t)len) };
	struct iovec iov[] = { { &header, sizeof(header) }, { (void *)data, len } };

	return io_writev(fd, iov, ARRAY_LEN(iov), wait, err);
}

bool frame_write_json(int fd, enum frame_type type, const json_t *object, struct wait wait,
		      struct error *err)
{
	scoped_buf text = { 0 };

	json_add_to_buf(&text, object);
	return frame_write(fd, type, text.data, text.len, wait, err);
}

void frame_add(struct buf *out, enum frame_type type, const void *data, size_t len)
{
	struct header header = { (uint8_t)type, htobe32((uint32_t)len) };

	buf_add(out, &header, sizeof(header));
	buf_add(out, data, len);
}

void frame_add_json(struct buf *out, enum frame_type type, const json_t *object)
{
	scoped_buf text = { 0 };

	json_add_to_buf(&text, object);
	frame_add(out, type, text.data, text.len);
}

bool frame_write_bytes(int fd, enum frame_type type, const char *data, size_t len, struct wait wait,
		       struct error *err)
{
	for (size_t at = 0; at < len; at += FRAME_DATA_MAX)
		if (!frame_write(fd, type, data + at, MIN(len - at, FRAME_DATA_MAX), wait, err))
			return false;
	return true;
}
