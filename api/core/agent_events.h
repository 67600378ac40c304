/*
 * Holds the frames of a run (agent_protocol.h) to the protocol and to the limits. The task may be
 * root and may have taken the agent's place, so this is where its claims become safe to use.
 */
#pragma once

#include "common/file_entry.h"
#include "common/frame.h"

enum agent_phase { AGENT_STARTING, AGENT_RUNNING, AGENT_SENDING_FILES };

/* Zeroed, with `file_bytes_left` set, it is ready for the first frame. */
struct agent_events {
	enum agent_phase phase;
	uint64_t file_bytes_left;
	uint64_t file_count;
	struct file_entry file; /* the latest; its path is relative and has no ".." */
};

/* ERROR_TOO_LARGE for too many files or bytes of them, ERROR_INVALID for anything else. */
bool agent_events_accept(struct agent_events *events, const struct frame *frame, struct error *err);
