/*
 * A sandbox that outlives requests and daemons, and its row in the database. All of this is for
 * whoever has its turn (api/core/turns.h).
 */
#pragma once

#include "api/core/turns.h"
#include "api/lasting/heritage.h"

struct lasting {
	struct core *core;
	struct sandbox *sandbox;
	struct sandbox_info *info;
	struct heritage heritage; /* has a checkpoint while it is paused */
	struct uplink *uplink;
	struct mount *stored_mount; /* keeps the trees that the row names */
	json_t *commit;		    /* the report of a commit in this turn, or NULL */
	bool resumes_at_start;
	int64_t time_owed_ms; /* then it has this long, whatever its deadline; or 0 */

	/* While it has a VM. */
	struct meter *meter;
	uint64_t shared_mib; /* of the host's memory, beside its own */
	int64_t running_since_wall_ms;
	int64_t overtime_ms; /* that its guest has had since its time was up, in order to be saved
			      */
};

/* Takes `sandbox`, and what `heritage` holds. */
struct lasting *lasting_new(struct core *core, struct sandbox *sandbox, struct heritage *heritage);

/* Ends the turn. */
void lasting_let_go(struct lasting *lasting);
DEFINE_SCOPED(lasting, lasting_let_go);

/* Stores it as it is, with its checkpoint if it has one, and else with its VM. */
bool lasting_store(struct lasting *lasting, unsigned commit, struct error *err);

/* Frees its VM. */
void lasting_unseat(struct lasting *lasting);

/* Frees one that has no row. */
void lasting_discard(struct lasting *lasting);

/* Records how it ended, in place of its row, and frees it. Only a paused one can fail to. */
bool lasting_end(struct lasting *lasting, struct run_result *result, struct error *err);

/* Frees it but leaves its VM, its files and its row, for the next daemon. */
void lasting_leave(struct lasting *lasting);

/* Brings back all that the last daemon left. Those that were running are to be woken. */
bool lastings_recover(struct core *core, struct error *err);
