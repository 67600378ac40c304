#include "api/v1/run_lines.h"

#include <string.h>

#include "api/v1/run_request.h"
#include "common/text.h"

static const char *const stream_names[] = { "stdout", "stderr" };

/* Takes `fields`. */
static void add_line(struct buf *out, const char *type, json_t *fields)
{
	scoped_json *event = json_pack("{ss}", "type", type);

	json_object_update_new(event, fields);
	json_add_to_buf(out, event);
	buf_add_text(out, "\n");
}

static void add_data(struct buf *out, const char *type, const char *data, size_t len)
{
	if (len == 0)
		return;

	json_t *fields = json_object();

	json_set_bytes(fields, "data", data, len);
	add_line(out, type, fields);
}

static void add_output(struct run_lines *lines, size_t stream, const struct run_event *event,
		       struct buf *out)
{
	struct unfinished *held = &lines->unfinished[stream];
	scoped_buf bytes = { 0 };

	buf_add(&bytes, held->bytes, held->len);
	buf_add(&bytes, event->data, event->len);
	held->len = text_unfinished_tail(bytes.data, bytes.len);
	memcpy(held->bytes, bytes.data + bytes.len - held->len, held->len);
	add_data(out, stream_names[stream], bytes.data, bytes.len - held->len);
}

static void flush_output(struct run_lines *lines, struct buf *out)
{
	for (size_t stream = 0; stream < ARRAY_LEN(stream_names); stream++) {
		struct unfinished *held = &lines->unfinished[stream];

		add_data(out, stream_names[stream], held->bytes, held->len);
		held->len = 0;
	}
}

void run_lines_next(struct run_lines *lines, struct run *run, struct buf *out)
{
	struct run_event event = run_next(run);

	if (!lines->begun)
		add_line(out, "started", json_pack("{ss}", "id", run_id(run)));
	lines->begun = true;
	lines->ended = event.type == FRAME_EXIT;

	if (event.type == FRAME_STDOUT || event.type == FRAME_STDERR) {
		add_output(lines, event.type == FRAME_STDERR, &event, out);
		return;
	}
	flush_output(lines, out);
	if (event.type == FRAME_FILE)
		add_line(out, "file", json_pack("{so}", "file", file_entry_to_json(event.file)));
	else if (event.type == FRAME_FILE_DATA)
		add_data(out, "file_data", event.data, event.len);
	else if (event.type == FRAME_EXIT)
		add_line(out, "exit", run_result_to_json(run_id(run), event.result));
}
