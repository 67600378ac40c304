/*
 * The life of one lasting sandbox (docs/sandboxes.md). All but the first are for whoever has
 * its turn. One that fails leaves it as it was; in the wrong state that is ERROR_CONFLICT.
 */
#pragma once

#include "api/lasting/album.h"
#include "api/lasting/lasting.h"
#include "api/templates/origin.h"

/* If a new sandbox is given this variable or inherits it, the value becomes its own id. */
#define ID_VARIABLE "E2B_SANDBOX_ID"

struct life_order {
	const struct caller *caller;
	struct sandbox_info info; /* its template, workspace and terms; a timeout may be 0 */
	json_t *env, *secrets;	  /* each may be NULL */
	int client_fd;
};

/* Returns a running sandbox, whose turn the caller has. */
struct lasting *life_create(const struct origin *origin, const struct life_order *order,
			    struct error *err);

/* How much longer its tenant's quota lets it run without a pause, in ms. */
int64_t life_time_left(const struct lasting *lasting);

/* Copies `terms`' labels, network and choices. Unless it is 0, its timeout sets a new deadline. */
bool life_update(struct lasting *lasting, const struct sandbox_terms *terms, struct error *err);

bool life_commit(struct lasting *lasting, struct error *err);
bool life_pause(struct lasting *lasting, bool with_memory, struct error *err);

/* Why that failed, for an operator: without a guest's words, or the names of a tenant's files. */
const char *life_why_not_paused(const struct error *err);

/* A `timeout_ms` of 0 is the sandbox's own, and one below that leaves its deadline alone. */
bool life_resume(struct lasting *lasting, int64_t timeout_ms, bool with_memory, int client_fd,
		 struct error *err);

/*
 * Saves a sandbox that goes on running into the album, with what `heritage` holds in place of its
 * own. Returns what is told of the new entry.
 */
json_t *life_keep(struct lasting *lasting, enum album_kind kind, const char *name, bool with_memory,
		  struct heritage *heritage, struct error *err);

/* The heritage of forks, which is only in memory. Zeroed is empty. */
struct brood {
	struct heritage heritage;
	struct admission *admission;
	struct tenant *tenant;
	uint64_t held_mib;
};

#define scoped_brood __attribute__((cleanup(brood_release))) struct brood

bool life_fork(struct lasting *lasting, struct brood *brood, struct error *err);

/* Starts children, and returns what `describe` makes of each, or of NULL and why it failed. */
json_t *brood_hatch(const struct brood *brood, struct core *core, const struct life_order *order,
		    uint32_t count,
		    json_t *(*describe)(const struct sandbox_info *child, const struct error *err));
void brood_release(struct brood *brood);

/* Commits its workspace, unless `discard`, and ends it. `result` says why, and gets the commit. */
bool life_kill(struct lasting *lasting, bool discard, struct run_result *result, struct error *err);
