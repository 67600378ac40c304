/*
 * All that an agent can send during a run, taken in the way that api/core/run.c takes it.
 *
 * The input is text, so that seeds can be read. A line that begins with a letter, "a" for type 1,
 * becomes a frame of the rest. Any other line goes on the wire as it is.
 */
#include "api/core/agent_client.h"
#include "api/core/agent_events.h"
#include "api/v1/run_request.h"
#include "tests/fuzz/fuzz.h"

#define FILE_BYTES_ALLOWED 100

static int make_stream(const char *text, size_t len)
{
	int fd = file_with(NULL, 0);
	struct error err;

	for (size_t at = 0, line_len; at < len; at += line_len + 1) {
		const char *line = text + at, *end = memchr(line, '\n', len - at);

		line_len = end ? (size_t)(end - line) : len - at;
		if (*line >= 'a' && *line <= 'z')
			must(frame_write(fd, (enum frame_type)(*line - 'a' + 1), line + 1,
					 line_len - 1, WAIT_FOREVER, &err));
		else
			must(io_write(fd, line, line_len, WAIT_FOREVER, &err));
	}
	lseek(fd, 0, SEEK_SET);
	return fd;
}

/* What we would send on to the client, as the client would read it. Takes `object`. */
static json_t *pass_on(json_t *object)
{
	scoped_buf text = { 0 };
	struct error err;

	json_add_to_buf(&text, object);
	json_decref(object);
	object = json_parse_object(text.data, text.len, &err);
	must(object && text.len <= FRAME_JSON_MAX);
	return object;
}

static void check_file(const struct file_entry *file)
{
	scoped_heap char *parts = xasprintf("/%s/", file->path);
	scoped_json *object = pass_on(file_entry_to_json(file));
	struct file_entry copy;
	struct error err;

	must(!strstr(parts, "//") && !strstr(parts, "/./") && !strstr(parts, "/../"));
	must(file->mode <= 0777 && file_entry_from_json(&copy, object, &err));
	must(streq(copy.path, file->path) && streq(copy.target, file->target));
}

static bool check_end(const struct frame *frame, struct error *err)
{
	scoped_json *report = frame_json(frame, err);
	struct run_result result;

	if (!report || !run_result_from_agent(&result, report, 1000, &(struct vm_size){ 0 }, err))
		return false;
	must(result.exit_code >= 0 && result.exit_code <= UINT8_MAX);
	json_decref(pass_on(run_result_to_json("id", &result)));
	return true;
}

static bool take_frame(struct agent_events *events, const struct frame *frame, struct error *err)
{
	if ((frame->type == FRAME_DONE && !agent_check_done(frame, err)) ||
	    !agent_events_accept(events, frame, err))
		return false;
	must(events->file_bytes_left <= FILE_BYTES_ALLOWED);
	if (frame->type == FRAME_FILE)
		check_file(&events->file);
	return frame->type != FRAME_ENDED || check_end(frame, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	scoped_fd int fd = make_stream((const char *)data, len);
	scoped(frame_reader) *reader = frame_reader_new(fd);
	struct agent_events events = { .file_bytes_left = FILE_BYTES_ALLOWED };
	struct error err = { 0 };
	struct frame frame;

	while (frame_read(reader, &frame, WAIT_FOREVER, &err) && take_frame(&events, &frame, &err))
		continue;

	/* The message may quote the agent, and reaches the client too. */
	json_decref(pass_on(json_pack("{so}", "message", json_text(err.message))));
	return 0;
}
