#include "api/v1/run_whole.h"

#include <string.h>

/* What an entry counts for besides its names, so that empty files are not free. */
#define ENTRY_BYTES 256

struct collected {
	struct buf stdout_bytes, stderr_bytes;
	json_t *files;
	json_t *open_file; /* a regular one, which joins `files` once it is whole */
	struct buf content;
};

static void close_file(struct collected *all, bool whole)
{
	scoped_json *file = take(all->open_file);

	if (file && whole) {
		json_set_bytes(file, "content", all->content.data, all->content.len);
		json_array_append(all->files, file);
	}
	buf_release(&all->content);
}

static size_t cost_of(const struct run_event *event)
{
	if (event->type != FRAME_FILE)
		return event->len;
	return ENTRY_BYTES + strlen(event->file->path) + strlen(event->file->target);
}

/* Keeps as much of the event as `room` allows. */
static void keep(struct collected *all, const struct run_event *event, size_t room)
{
	size_t len = MIN(event->len, room);

	if (event->type == FRAME_STDOUT) {
		buf_add(&all->stdout_bytes, event->data, len);
	} else if (event->type == FRAME_STDERR) {
		buf_add(&all->stderr_bytes, event->data, len);
	} else if (event->type == FRAME_FILE_DATA) {
		buf_add(&all->content, event->data, len);
	} else if (event->type == FRAME_FILE) {
		close_file(all, true);
		if (event->file->type == FILE_REGULAR)
			all->open_file = file_entry_to_json(event->file);
		else
			json_array_append_new(all->files, file_entry_to_json(event->file));
	}
}

static void take_no_more(struct run_feed *feed)
{
	if (feed->replay)
		replay_skip(feed->replay, UINT64_MAX);
	else
		run_stop(feed->run, RUN_OUTPUT_LIMIT,
			 "output and files passed the %lu MiB that a whole reply holds; a "
			 "streamed one (Accept: application/x-ndjson) has no limit",
			 WHOLE_OUTPUT_MAX / MiB(1));
}

json_t *run_whole_collect(struct run_feed *feed)
{
	struct collected all = { .files = json_array() };
	size_t room = WHOLE_OUTPUT_MAX;
	struct run_event event;
	bool overflowed = false;

	while ((event = run_feed_next(feed)).type != FRAME_EXIT) {
		keep(&all, &event, room);
		overflowed = cost_of(&event) > room;
		if (overflowed)
			take_no_more(feed);
		room -= MIN(cost_of(&event), room);
	}
	close_file(&all, !overflowed && !run_reason_cuts(event.result->reason));

	json_t *reply = run_result_to_json(feed->id, event.result);

	if (overflowed && feed->replay)
		json_object_set_new(reply, "truncated", json_true());
	json_set_bytes(reply, "stdout", all.stdout_bytes.data, all.stdout_bytes.len);
	json_set_bytes(reply, "stderr", all.stderr_bytes.data, all.stderr_bytes.len);
	if (run_feed_returns_files(feed))
		json_object_set(reply, "files", all.files);
	buf_release(&all.stdout_bytes);
	buf_release(&all.stderr_bytes);
	json_decref(all.files);
	return reply;
}
