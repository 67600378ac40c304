/*
 * The events that a reply is made from: those of a run that the request drives, or of a kept one.
 */
#pragma once

#include "api/core/replay.h"

/* It owns one of the two. Zeroed is empty. */
struct run_feed {
	char id[SANDBOX_ID_CHARS + 1];
	struct run *run;
	struct replay *replay;
};

void run_feed_from_run(struct run_feed *feed, struct run *run);
bool run_feed_from_replay(struct run_feed *feed, struct core *core, const struct tenant *tenant,
			  const char *id, int client_fd, struct error *err);

/* Destroys the run's VM, or stops following. */
void run_feed_release(struct run_feed *feed);

struct run_event run_feed_next(struct run_feed *feed);
bool run_feed_returns_files(const struct run_feed *feed);

/* How long its client may go without reading. */
int64_t run_feed_patience(const struct run_feed *feed);

/* {"id", "state":"running"} */
json_t *run_feed_running_json(const char *id);
