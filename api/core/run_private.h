/* What run.c, which starts and feeds a task, and run_events.c, which follows it, share. */
#pragma once

#include <stdatomic.h>

#include "api/core/agent_events.h"
#include "api/core/observer.h"
#include "api/core/run.h"

struct run {
	struct run_spec spec;
	struct vm_size size;
	struct network *network;
	struct uplink *uplink; /* or NULL */
	struct sandbox *sandbox;
	struct meter *meter;
	struct machine *machine;
	struct mount *mount; /* or NULL */
	char *save_to;
	int sock; /* to the agent */

	/* It has no deadline: the supervisor keeps that, and its kill closes the stream. */
	struct wait wait;

	/* The first side's. */
	uint64_t files_put;
	bool put_failed;
	atomic_bool start_sent;

	/* The second side's. */
	struct frame_reader *reader;
	struct agent_events events;
	struct run_result result;
	struct run_story story;
	bool over;

	/* Set once, by run_stop(). */
	atomic_flag stopping;
	atomic_bool stopped;
	enum run_reason stop_reason;
	struct error stop_cause;
};
