/*
 * How somebody outside the core follows the table of sandboxes (sandbox.h). Every call that it gets
 * is made under the table's lock, and often on a run's path, so it must not wait.
 */
#pragma once

#include "api/core/run_result.h"
#include "api/core/sandbox.h"
#include "common/log.h"

enum run_phase {
	PHASE_QUEUE,  /* until there is room */
	PHASE_VM,     /* until it has a VM */
	PHASE_SETUP,  /* until its task has begun */
	PHASE_TASK,   /* until that has ended */
	PHASE_FINISH, /* until its last file is out */
	PHASE_COUNT,
};

/* Where a run's time went. */
struct run_story {
	char request_id[LOG_REQUEST_ID_CHARS + 1];
	int64_t begun_us;
	int64_t ended_us[PHASE_COUNT]; /* 0 for a phase that it did not see to its end */

	/* Known at its end. */
	int64_t ended_wall_ms;
	bool task_began;
	enum run_reason reason;
	int exit_code;
	int64_t cpu_ms;
};

struct observer {
	void *context;

	/* Returns a note, which is not NULL, and which the others get until it has left. */
	void *(*arrived)(void *context, const struct sandbox_info *info);
	void (*changed)(void *note, const struct sandbox_info *info);
	void (*called)(void *note); /* a client has connected to its guest */
	void (*ran)(void *note, const struct run_story *story); /* all its phases have an end */
	void (*left)(void *note);
};

/*
 * Replaces the observer; NULL is none. To the old one all sandboxes leave, to the new they arrive.
 */
void sandboxes_observe(struct sandboxes *table, const struct observer *observer);

/* `machine` may be NULL. */
typedef void inspect_fn(void *context, void *note, const struct sandbox_info *info,
			const struct machine *machine);

/*
 * For the observer: calls `inspect` under the table's lock, for all by age, for those with a VM, or
 * for one.
 */
void sandboxes_inspect_all(struct sandboxes *table, const struct tenant *scope, inspect_fn *inspect,
			   void *context);
void sandboxes_inspect_seated(struct sandboxes *table, inspect_fn *inspect, void *context);
bool sandboxes_inspect(struct sandboxes *table, const struct tenant *scope, const char *id,
		       inspect_fn *inspect, void *context, struct error *err);

/* For a run: a story that begins now, for the request that this thread serves; and its end. */
struct run_story run_story_begin(void);
void sandbox_tell_story(struct sandbox *sandbox, struct run_story *story,
			const struct run_result *result);
