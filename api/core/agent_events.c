#include "api/core/agent_events.h"

/* The phases in which each frame may come, and the one that follows. */
static const struct rule {
	unsigned phases;
	enum agent_phase next;
	bool needs_bytes; /* empty ones could keep us busy for nothing */
} rules[] = {
	[FRAME_STARTED] = { BIT(AGENT_STARTING), AGENT_RUNNING, false },
	[FRAME_STDOUT] = { BIT(AGENT_RUNNING), AGENT_RUNNING, true },
	[FRAME_STDERR] = { BIT(AGENT_RUNNING), AGENT_RUNNING, true },
	[FRAME_ENDED] = { BIT(AGENT_RUNNING), AGENT_SENDING_FILES, true },
	[FRAME_FILE] = { BIT(AGENT_SENDING_FILES), AGENT_SENDING_FILES, true },
	[FRAME_FILE_DATA] = { BIT(AGENT_SENDING_FILES), AGENT_SENDING_FILES, true },
	[FRAME_DONE] = { BIT(AGENT_SENDING_FILES), AGENT_SENDING_FILES, true },
};

static bool accept_file(struct agent_events *events, const struct frame *frame, struct error *err)
{
	scoped_json *object = frame_json(frame, err);

	if (!object || !file_entry_from_json(&events->file, object, err))
		return fail_as(err, ERROR_INVALID, "a file's entry is malformed: %s", err->message);
	if (events->file.path[0] == '/')
		return fail_as(err, ERROR_INVALID, "a file's path is absolute");
	return ++events->file_count <= FILES_MAX ||
	       fail_as(err, ERROR_TOO_LARGE, "the task left more than %d files", FILES_MAX);
}

static bool accept_file_data(struct agent_events *events, size_t len, struct error *err)
{
	if (events->file_count == 0 || events->file.type != FILE_REGULAR)
		return fail_as(err, ERROR_INVALID, "a file's bytes came without the file");
	if (len > events->file_bytes_left)
		return fail_as(err, ERROR_TOO_LARGE,
			       "the task's files hold more bytes than its disk; is %.300s sparse?",
			       events->file.path);
	events->file_bytes_left -= len;
	return true;
}

bool agent_events_accept(struct agent_events *events, const struct frame *frame, struct error *err)
{
	static const struct rule never = { 0 };
	const struct rule *rule = frame->type < ARRAY_LEN(rules) ? &rules[frame->type] : &never;

	if (!(rule->phases & BIT(events->phase)) || (rule->needs_bytes && frame->len == 0))
		return fail_as(err, ERROR_INVALID, "a frame of type %d is empty or out of turn",
			       frame->type);
	events->phase = rule->next;
	if (frame->type == FRAME_FILE)
		return accept_file(events, frame, err);
	return frame->type != FRAME_FILE_DATA || accept_file_data(events, frame->len, err);
}
