/*
 * What has been happening, to one tenant or on the whole host. A tenant has a board of its own, so
 * that no version or event's number tells it anything of its neighbours. Any thread may call.
 */
#pragma once

#include "api/ops/exposition.h"
#include "api/ops/facts.h"

#define EVENTS_AT_ONCE 64 /* bounds how long a reader holds the lock */

/* What has a version, which rises whenever that may have changed. */
enum topic {
	TOPIC_VMS, /* with their use */
	TOPIC_RUNS,
	TOPIC_HISTORY,
	TOPIC_SANDBOXES, /* without their use */
	TOPIC_COUNT,
};

/* Since the board was made. */
struct figures {
	uint64_t vms[2][SANDBOX_STATE_COUNT]; /* runs, then lasting sandboxes */
	uint64_t live_vms, memory_mib;	      /* of all that are not paused */
	uint64_t runs[RUN_REASON_COUNT];
	int64_t cpu_ms;
	struct histogram start, total, phase[PHASE_COUNT];
};

struct board *board_new(void);
void board_free(struct board *board);

/* `before` is NULL for a new one, and `after` for one that is gone. */
void board_note_vm(struct board *board, const struct vm_brief *before,
		   const struct vm_brief *after);
void board_note_use(struct board *board);
void board_note_run(struct board *board, const struct vm_brief *vm, const struct run_story *story);

/* Ends an interval of the history, in which `cpu_ms` were used. `hosts` gives the host's fields. */
void board_take_sample(struct board *board, int64_t cpu_ms, const struct sample *hosts);

void board_figures(struct board *board, struct figures *figures);

/* `*cursor` gets the place of the next event, at the same moment. */
uint64_t board_version(struct board *board, enum topic topic, struct event_cursor *cursor);

/* Each adds a JSON array. */
void board_print_runs(struct board *board, struct buf *out);
void board_print_history(struct board *board, struct buf *out);

/*
 * Adds up to EVENTS_AT_ONCE events from `cursor` on as lines, and moves it. If there are none, it
 * waits for them until `deadline`. False if it does not have them: then the cursor has moved to the
 * present.
 */
bool board_read_events(struct board *board, struct event_cursor *cursor, int64_t deadline,
		       struct buf *out);
