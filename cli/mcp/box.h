/*
 * The server's one sandbox. It is made at first use, kept awake while it is used, paused by the
 * daemon when it is not, and replaced if it has ended. Any thread may call anything here.
 */
#pragma once

#include "cli/ask.h"
#include "cli/mcp/report.h"

/*
 * `wish` is the body that makes the sandbox, with the idle time as its "timeout_s"; it is copied.
 * Asks the daemon nothing yet. What it returns lasts as long as the process.
 */
struct box *box_open(const struct ask *ask, const json_t *wish, struct error *err);

/* Kills the sandbox for good, without waiting for those who use it. */
void box_close(struct box *box);

/* One call's use of the sandbox. */
struct lease {
	struct box *box;
	int cancel_fd; /* becomes readable if the call is cancelled */
	char id[REST_ID_BYTES];
};

/* Has the sandbox running, and fills in its id. A success must be followed by box_leave(). */
bool box_enter(struct lease *lease, struct error *err);

/*
 * As rest_send(), with a path under the sandbox's. ERROR_CANCELLED once the call is. The guest is
 * not trusted to keep time: MCP_GUEST_PATIENCE after `request.timeout_ms`, even 0, it is given up.
 */
bool box_send(const struct lease *lease, struct rest_request request, struct rest_reply *reply,
	      struct error *err);

/* Commits a workspace that can be written, even for a call that was cancelled. */
bool box_commit(const struct lease *lease, struct error *err);

void box_leave(const struct lease *lease);

/*
 * Adds what the model has yet to hear: of a sandbox that was replaced, or a workspace's conflicts.
 */
void box_tell_news(struct box *box, struct report *report);
