/*
 * What has been happening, to one tenant or on the whole host. A tenant has a bulletin of its own,
 * so that no version or event's number tells it anything of its neighbours. Any thread may call.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "api/ops/exposition.h"
#include "api/ops/facts.h"

#define EVENTS_AT_ONCE 64 /* bounds how long a reader holds the lock */

/* What has a version, which rises whenever that may have changed. */
enum topic {
	TOPIC_VMS, /* with their use, and without young runs */
	TOPIC_RUNS,
	TOPIC_HISTORY,
	TOPIC_SANDBOXES, /* and all runs, without their use */
	TOPIC_LASTING,	 /* the same without runs */
	TOPIC_COUNT,
};

/* Since the bulletin was made. */
struct figures {
	uint64_t vms[2][SANDBOX_STATE_COUNT]; /* runs, then lasting sandboxes */
	uint64_t live_vms, memory_mib;	      /* of all that are not paused */
	uint64_t runs[RUN_REASON_COUNT];
	int64_t cpu_ms;
	struct histogram start, total, phase[PHASE_COUNT];
};

/*
 * A run joins TOPIC_VMS only when it is RUN_LISTED_AFTER_MS old. Most are over by then, and on a
 * busy host they would leave no version standing from one poll to the next.
 */
struct debut {
	atomic_bool is_young;

	/* The bulletin's own. */
	TAILQ_ENTRY(debut) entry;
	int64_t due_at;
	uint64_t first_event;
};

struct bulletin *bulletin_new(void);
void bulletin_free(struct bulletin *bulletin);

/*
 * `before` is NULL for a new one, and `after` for one that is gone. Its `debut` starts zeroed, and
 * stays in place until then.
 */
void bulletin_note_vm(struct bulletin *bulletin, struct debut *debut, const struct vm_brief *before,
		      const struct vm_brief *after);
void bulletin_note_use(struct bulletin *bulletin);
void bulletin_note_run(struct bulletin *bulletin, const struct vm_brief *vm,
		       const struct run_story *story);

/* Ends an interval of the history, in which `cpu_ms` were used. `hosts` gives the host's fields. */
void bulletin_take_sample(struct bulletin *bulletin, int64_t cpu_ms, const struct sample *hosts);

void bulletin_figures(struct bulletin *bulletin, struct figures *figures);

/* The place of the next event. */
struct event_cursor bulletin_present(struct bulletin *bulletin);

/* `*cursor` gets the place of the first event that this version may not reflect. */
uint64_t bulletin_version(struct bulletin *bulletin, enum topic topic, struct event_cursor *cursor);

/* Each adds a JSON array. */
void bulletin_print_runs(struct bulletin *bulletin, struct buf *out);
void bulletin_print_history(struct bulletin *bulletin, struct buf *out);

/*
 * Adds up to EVENTS_AT_ONCE events from `cursor` on as lines, and moves it. If there are none, it
 * waits for them until `deadline`. False if it does not have them: then the cursor has moved to the
 * present.
 */
bool bulletin_read_events(struct bulletin *bulletin, struct event_cursor *cursor, int64_t deadline,
			  struct buf *out);
