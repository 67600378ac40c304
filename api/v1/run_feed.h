/*
 * The events that a reply is made from: those of a run that the request drives, of a kept one, or
 * of a command in a sandbox.
 */
#pragma once

#include "api/core/replay.h"
#include "api/inside/command.h"

/* It owns one of the three. Zeroed is empty. */
struct run_feed {
	char id[SANDBOX_ID_CHARS + 1];
	struct run *run;
	struct replay *replay;
	struct attachment *command;

	bool is_cut;
	bool has_failed; /* a command's, which then has no result */
	struct error failure;
};

void run_feed_from_run(struct run_feed *feed, struct run *run);
bool run_feed_from_replay(struct run_feed *feed, struct core *core, const struct tenant *tenant,
			  const char *id, int client_fd, struct error *err);

/* Destroys the run's VM, or stops following, or lets go of the command. */
void run_feed_release(struct run_feed *feed);

/* The exit comes last, whatever goes wrong. */
struct run_event run_feed_next(struct run_feed *feed);

/*
 * Brings the exit forward, once a whole reply is full. Ends the task if that is the request's own.
 */
void run_feed_cut(struct run_feed *feed);

/* Makes a command's feed fail with `err`, unless it has already. */
void run_feed_fail(struct run_feed *feed, const struct error *err);

/* What the first and the last event tell. The latter is {"error":...} if the feed has failed. */
json_t *run_feed_start_json(const struct run_feed *feed);
json_t *run_feed_exit_json(const struct run_feed *feed, const struct run_event *exit);

bool run_feed_returns_files(const struct run_feed *feed);

/* How long its client may go without reading. */
int64_t run_feed_patience(const struct run_feed *feed);

/* {"id", "state":"running"} */
json_t *run_feed_running_json(const char *id);
