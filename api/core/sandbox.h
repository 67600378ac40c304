/*
 * The VMs that serve somebody, by id: runs, and lasting sandboxes, which may also be paused.
 *
 * One thread at a time has a sandbox's turn, and only that one may change it. Whoever makes a run
 * keeps its turn to the end. Others see it only through the table, which any thread may call.
 */
#pragma once

#include "api/core/admission.h"
#include "api/core/mount.h"
#include "api/core/pool.h"

#define SANDBOX_ID_CHARS 16
#define NODE_ID_CHARS 4

enum sandbox_state {
	SANDBOX_STARTING,
	SANDBOX_RUNNING,
	SANDBOX_SAVING, /* for a fork, a snapshot or a commit */
	SANDBOX_PAUSING,
	SANDBOX_PAUSED,
	SANDBOX_RESUMING,
	SANDBOX_STOPPED, /* its time is up, and it could not be saved; its VM does not run */
	SANDBOX_FINISHING,
	SANDBOX_STATE_COUNT,
};

/* What the user of a lasting sandbox may change. */
struct sandbox_terms {
	json_t *labels;
	json_t *network; /* api/network/network.h */
	json_t *notes;	 /* an object that only the adapter which made it reads, or NULL */
	int64_t timeout_ms;
	bool pauses;	   /* at its deadline */
	bool drops_memory; /* in that pause */
	bool auto_resume;
};

struct sandbox_info {
	char id[SANDBOX_ID_CHARS + 1];
	struct tenant *tenant;
	enum sandbox_state state;
	struct vm_size size;
	char template[GIVEN_NAME_MAX + 1];
	struct mount_spec workspace;
	int64_t created_wall_ms;
	int64_t enlisted_us;  /* by now_us() */
	int64_t serial;	      /* rises with each new sandbox */
	int64_t build_cpu_ms; /* of a snapshot that was built for it */

	bool is_lasting;
	struct sandbox_terms terms;
	uint64_t weight;		   /* api/lasting/census.h */
	int64_t deadline, expires_wall_ms; /* the same moment, while it runs */
	json_t *why_stopped;		   /* a string */
};

/* A copy that the caller releases. */
struct sandbox_terms sandbox_terms_copy(const struct sandbox_terms *terms);
void sandbox_terms_release(struct sandbox_terms *terms);
#define scoped_terms __attribute__((cleanup(sandbox_terms_release))) struct sandbox_terms

/*
 * A copy shares nothing, since jansson's counting does not order one thread's use before another's.
 */
struct sandbox_info sandbox_info_copy(const struct sandbox_info *info);
void sandbox_info_release(struct sandbox_info *info);
#define scoped_info __attribute__((cleanup(sandbox_info_release))) struct sandbox_info

void sandbox_info_set_deadline(struct sandbox_info *info, int64_t deadline);

const char *sandbox_state_name(enum sandbox_state state);

/*
 * Every id begins with `node_id`, so that a proxy can route by id alone. `admission` and `pool`
 * must outlive its sandboxes. When it is freed, it must be empty and its VMs gone.
 */
struct sandboxes *sandboxes_new(const char *node_id, struct admission *admission,
				struct pool *pool);
void sandboxes_free(struct sandboxes *table);

/* Given a `scope`, each of these sees only that tenant's. */

/* Calls `visit`, under the table's lock, for each by age until that is false. */
void sandboxes_visit(struct sandboxes *table, const struct tenant *scope, bool newest_first,
		     bool (*visit)(void *context, const struct sandbox_info *info), void *context);

bool sandboxes_get(struct sandboxes *table, const struct tenant *scope, const char *id,
		   struct sandbox_info *copy, struct error *err);

/*
 * Ends a run's VM or, if `lasting`, a lasting sandbox's, and returns its tenant. Whoever has the
 * turn finds out, or else the janitor.
 */
struct tenant *sandboxes_cancel(struct sandboxes *table, const struct tenant *scope, const char *id,
				bool lasting, struct error *err);

/*
 * A stream to the agent of a sandbox that is running; ERROR_CONFLICT in another state. It waits
 * for a lasting one that is between states, and has one resumed that asked for it.
 */
int sandboxes_connect(struct sandboxes *table, const struct tenant *scope, const char *id,
		      struct error *err);

/* After such a stream broke: if that is because the sandbox is not running, makes `err` say so. */
void sandboxes_explain(struct sandboxes *table, const struct tenant *scope, const char *id,
		       struct error *err);

/* Cancels all of a tenant's, paused or not. `why` must last as long as the program. */
void sandboxes_cancel_tenant(struct sandboxes *table, const struct tenant *tenant, const char *why);

/* Cancels a tenant's runs, and brings its lasting sandboxes to their deadlines. */
void sandboxes_call_time(struct sandboxes *table, const struct tenant *tenant, const char *why);

/* Cancels all that have a VM, or get one later. */
void sandboxes_cancel_all(struct sandboxes *table);

/* After a tenant's CPU weight has changed. */
void sandboxes_reweigh(struct sandboxes *table, const struct tenant *tenant);

/* The rest is for whoever has the turn. */

/* Lists it, with the turn and no VM. Unless `info` has an id, it gets that, a time and a serial. */
struct sandbox *sandbox_enlist(struct sandboxes *table, const struct sandbox_info *info);

/* Gives it a VM, and the ticket that is returned once that is gone. */
void sandbox_seat(struct sandbox *sandbox, struct machine *machine, struct ticket *ticket);

/* Returns its VM, if it has one, for the caller to free or leave. */
struct machine *sandbox_unseat(struct sandbox *sandbox);

/* Destroys the VM. */
void sandbox_free(struct sandbox *sandbox);
DEFINE_SCOPED(sandbox, sandbox_free);

/* Others see its changes only from sandbox_publish() on. */
struct sandbox_info *sandbox_info(struct sandbox *sandbox);
void sandbox_publish(struct sandbox *sandbox);

/* Publishes too. */
void sandbox_set_state(struct sandbox *sandbox, enum sandbox_state state);

struct machine *sandbox_machine(const struct sandbox *sandbox);

/* Takes back sandboxes_cancel_all(), for one that is paused after all. */
void sandbox_pardon(struct sandbox *sandbox);

/* NULL unless it has been. */
const char *sandbox_why_cancelled(const struct sandbox *sandbox);
