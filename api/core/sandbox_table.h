/* What sandbox.c and turns.c share. */
#pragma once

#include "api/core/observer.h"
#include "api/core/turns.h"

struct sandbox {
	struct sandboxes *table;
	struct sandbox_info own; /* the turn's */
	struct lasting *lasting;
	const char *_Atomic why_cancelled;

	/* Under the table's lock. */
	TAILQ_ENTRY(sandbox) by_age, seated;
	struct sandbox_info info;
	struct machine *machine; /* or NULL */
	const struct seat *seat; /* of that machine, until it is gone */
	void *note;		 /* the observer's */
	unsigned weight;
	bool is_taken;
	bool is_wanted; /* it is to be woken */
	bool is_out_of_time;
};

TAILQ_HEAD(sandbox_list, sandbox);

struct sandboxes {
	struct admission *admission;
	struct pool *pool;
	char node_id[NODE_ID_CHARS];
	atomic_bool all_cancelled;

	pthread_mutex_t lock;
	pthread_cond_t changed; /* for a sandbox that is gone or has no taker, or has a chore */
	struct sandbox_list by_age, seated;
	void *by_id; /* a tsearch() tree */
	int64_t last_serial;
	unsigned busy_vcpus; /* of runs; a lasting sandbox mostly idles */
	bool chores_are_over;
	struct observer observer; /* zeroed if there is none */
};

/* Under the lock. */
struct sandbox *sandboxes_find(struct sandboxes *table, const struct tenant *scope, const char *id,
			       struct error *err);
