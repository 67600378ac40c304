/*
 * The framed stream of one run: between a client and the daemon (docs/api.md), and between the
 * daemon and the agent. A frame is a type byte, a 32-bit big-endian length, and that many bytes.
 */
#pragma once

#include "common/io.h"
#include "common/json.h"
#include "common/scope.h"

#define FRAME_HEADER_BYTES 5
#define FRAME_DATA_MAX KiB(64)
#define FRAME_JSON_MAX KiB(64)
#define FRAME_REQUEST_MAX MiB(8)

enum frame_type {
	/* Either way. */
	FRAME_FILE = 1,	     /* JSON: a file_entry */
	FRAME_FILE_DATA = 2, /* bytes: more of the latest file */

	/* Towards the task. */
	FRAME_START = 3, /* empty: the files are all there */
	FRAME_STDIN = 4, /* bytes; empty ends the input */

	/* From the task. */
	FRAME_STDOUT = 5, /* bytes */
	FRAME_STDERR = 6, /* bytes */
	FRAME_EXIT = 7,	  /* JSON: how it ended; always the last */

	/* Between the daemon and the agent only; see agent_protocol.h. */
	FRAME_REQUEST = 8,
	FRAME_STARTED = 9,
	FRAME_ENDED = 10,
	FRAME_DONE = 11,

	/* Inside a sandbox; see docs/commands.md. */
	FRAME_RESIZE = 12, /* JSON: a terminal's "cols" and "rows" */
	FRAME_ITEM = 13,   /* JSON: a command, an entry or an event */
};

struct frame {
	enum frame_type type;
	const char *data;
	size_t len;
};

/* Reads frames from `fd`, which stays the caller's. It reads ahead, so nobody else may read. */
struct frame_reader *frame_reader_new(int fd);
void frame_reader_free(struct frame_reader *reader);
DEFINE_SCOPED(frame_reader, frame_reader_free);

/* Makes it read no more than each frame, for a stream where other bytes follow. */
void frame_reader_stay_exact(struct frame_reader *reader);

/*
 * Takes the next frame, whose bytes are valid until the next call. An unknown type, or a length
 * past the type's limit, is ERROR_INVALID. After ERROR_TIMEOUT nothing is lost, so WAIT_UNTIL(0)
 * takes only what has arrived.
 */
bool frame_read(struct frame_reader *reader, struct frame *frame, struct wait wait,
		struct error *err);

/* The object that `frame` holds; the caller owns it. */
json_t *frame_json(const struct frame *frame, struct error *err);

/* A stream is of no more use after a write has failed. */
bool frame_write(int fd, enum frame_type type, const void *data, size_t len, struct wait wait,
		 struct error *err);
bool frame_write_json(int fd, enum frame_type type, const json_t *object, struct wait wait,
		      struct error *err);

/* Each adds a whole frame to `out`, for a writer who sends several at once. */
void frame_add(struct buf *out, enum frame_type type, const void *data, size_t len);
void frame_add_json(struct buf *out, enum frame_type type, const json_t *object);

/* Writes any number of bytes in as many frames as they need; none for none. */
bool frame_write_bytes(int fd, enum frame_type type, const char *data, size_t len, struct wait wait,
		       struct error *err);
