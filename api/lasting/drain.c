#include "api/lasting/drain.h"

#include <string.h>
#include <sys/queue.h>

#include "api/core/books.h"
#include "api/lasting/guest.h"
#include "api/lasting/life.h"
#include "common/log.h"

#define WORKERS 4	  /* each pause keeps a CPU and the disk busy */
#define LOOK_AGAIN_MS 250 /* for sandboxes that were still starting, or in the queue */
#define RETRY_AFTER SECONDS(10)

/* Zeroed if the try went well. */
struct setback {
	char *failure;
	int64_t retry_at;
};

/* A sandbox that it has paused, or has tried to. */
struct charge {
	LIST_ENTRY(charge) entry;
	char id[SANDBOX_ID_CHARS + 1];
	bool is_in_hand; /* a worker's */
	bool was_paused, has_failed_to_resume;
	int64_t time_left_ms;	/* when it was paused */
	struct setback setback; /* of the last try */
};

struct drain {
	struct core *core;
	atomic_bool is_on;

	pthread_mutex_t lock; /* taken before the table's */
	pthread_cond_t changed;
	pthread_t workers[WORKERS]; /* started when they are first needed */
	size_t worker_count;
	bool pauses, is_stopping;
	LIST_HEAD(, charge) charges;
};

struct drain *drain_new(struct core *core)
{
	struct drain *drain = NEW(struct drain);

	drain->core = core;
	pthread_mutex_init(&drain->lock, NULL);
	pthread_cond_init(&drain->changed, NULL);
	return drain;
}

static struct charge *find_charge(const struct drain *drain, const char *id)
{
	struct charge *charge;

	LIST_FOREACH(charge, &drain->charges, entry)
		if (streq(charge->id, id))
			break;
	return charge;
}

static void drop_charge(struct charge *charge)
{
	LIST_REMOVE(charge, entry);
	free(charge->setback.failure);
	free(charge);
}

static bool is_due(const struct charge *charge)
{
	return !charge->is_in_hand && charge->setback.retry_at <= now_ms();
}

static bool can_be_paused(const struct sandbox_info *info)
{
	return info->is_lasting &&
	       (info->state == SANDBOX_RUNNING || info->state == SANDBOX_STOPPED);
}

struct search {
	struct drain *drain;
	struct charge *found;
};

static bool look_for_one_to_pause(void *context, const struct sandbox_info *info)
{
	struct search *search = context;
	struct charge *charge = can_be_paused(info) ? find_charge(search->drain, info->id) : NULL;

	if (!can_be_paused(info) || (charge && !is_due(charge)))
		return true;
	if (!charge) {
		charge = NEW(struct charge);
		memcpy(charge->id, info->id, sizeof(charge->id));
		LIST_INSERT_HEAD(&search->drain->charges, charge, entry);
	}
	search->found = charge;
	return false;
}

/* While it is on, the next to pause; afterwards, the next to put back. */
static struct charge *next_charge(struct drain *drain)
{
	struct search search = { drain, NULL };

	if (drain->core->is_closed)
		return NULL;
	if (drain->is_on && drain->pauses)
		sandboxes_visit(drain->core->sandboxes, NULL, false, look_for_one_to_pause,
				&search);
	if (!drain->is_on)
		LIST_FOREACH(search.found, &drain->charges, entry)
			if (is_due(search.found))
				break;
	return search.found;
}

static void audit(const struct lasting *lasting, const char *action)
{
	static const struct caller drainer = { .actor = "drain" };

	books_audit(lasting->core->db, &drainer, lasting->info->tenant->name, action,
		    lasting->info->id);
}

/* One that was stopped at its deadline is not resumed afterwards. */
static struct setback pause_one(struct core *core, struct charge *charge)
{
	struct error err;
	scoped(lasting) *lasting = sandboxes_take_turn(core->sandboxes, NULL, charge->id, -1, &err);

	if (!lasting || !can_be_paused(lasting->info))
		return (struct setback){ 0 };

	bool was_running = lasting->info->state == SANDBOX_RUNNING;

	charge->time_left_ms = lasting->info->deadline - now_ms();
	if (!life_pause(lasting, true, &err))
		return (struct setback){ xasprintf("cannot be paused: %s",
						   life_why_not_paused(&err)),
					 now_ms() + RETRY_AFTER };
	charge->was_paused = was_running;
	charge->has_failed_to_resume = false;
	audit(lasting, "sandbox.pause");
	return (struct setback){ 0 };
}

/* A failure's message goes at a resume, so without it this is a later pause, and its tenant's. */
static bool awaits_resume(const struct charge *charge, const struct sandbox_info *info)
{
	return charge->was_paused && info->state == SANDBOX_PAUSED &&
	       (!charge->has_failed_to_resume || info->why_stopped);
}

/* Its terms know nothing of an extension, which must not be lost. */
static int64_t timeout_after(const struct charge *charge, const struct sandbox_info *info)
{
	return MIN(MAX(charge->time_left_ms, info->terms.timeout_ms),
		   SECONDS(info->tenant->quota[QUOTA_RUN_TIME_S]));
}

static struct setback put_back(struct core *core, struct charge *charge)
{
	static const uint64_t passing = BIT(ERROR_BUSY) | BIT(ERROR_DRAINING);
	struct error err;
	scoped(lasting) *lasting = sandboxes_take_turn(core->sandboxes, NULL, charge->id, -1, &err);

	if (!lasting || !awaits_resume(charge, lasting->info))
		return (struct setback){ 0 };
	if (life_resume(lasting, timeout_after(charge, lasting->info), true, -1, &err)) {
		audit(lasting, "sandbox.resume");
		return (struct setback){ 0 };
	}
	guest_note_failure(lasting, &err);

	char *failure =
		xasprintf("cannot be resumed: %s", json_string_value(lasting->info->why_stopped));

	if (!charge->has_failed_to_resume)
		log_line("%s %s", charge->id, failure);
	charge->has_failed_to_resume = true;
	return (struct setback){ failure,
				 passing & BIT(err.kind) ? now_ms() + RETRY_AFTER : NO_DEADLINE };
}

static void forget_setback(struct charge *charge)
{
	free(take(charge->setback.failure));
	charge->setback.retry_at = 0;
}

/* Lets go of the lock meanwhile, so the drain may have been turned round by the end. */
static void see_to(struct drain *drain, struct charge *charge)
{
	bool was_on = drain->is_on;

	charge->is_in_hand = true;
	pthread_mutex_unlock(&drain->lock);

	struct setback setback = (was_on ? pause_one : put_back)(drain->core, charge);

	pthread_mutex_lock(&drain->lock);
	forget_setback(charge);
	charge->setback = setback;
	charge->is_in_hand = false;
	if (!was_on && !setback.failure)
		drop_charge(charge);
	else if (was_on != drain->is_on)
		forget_setback(charge);
}

static void *work(void *arg)
{
	struct drain *drain = arg;
	scoped_lock(&drain->lock);

	while (!drain->is_stopping) {
		struct charge *charge = next_charge(drain);

		if (charge)
			see_to(drain, charge);
		else if (drain->is_on)
			cond_wait_until(&drain->changed, &drain->lock, now_ms() + LOOK_AGAIN_MS);
		else if (!LIST_EMPTY(&drain->charges))
			cond_wait_until(&drain->changed, &drain->lock, now_ms() + RETRY_AFTER);
		else
			pthread_cond_wait(&drain->changed, &drain->lock);
	}
	return NULL;
}

/* Whoever asks again may have mended what failed, so that is tried at once. */
static void set_on(struct drain *drain, bool is_on)
{
	struct charge *charge;

	LIST_FOREACH(charge, &drain->charges, entry)
		forget_setback(charge);
	drain->is_on = is_on;
	admission_set_draining(drain->core->admission, is_on);
	pthread_cond_broadcast(&drain->changed);
}

bool drain_begin(struct drain *drain, bool pauses, struct error *err)
{
	scoped_lock(&drain->lock);

	for (; pauses && drain->worker_count < WORKERS; drain->worker_count++) {
		errno = pthread_create(&drain->workers[drain->worker_count], NULL, work, drain);
		if (errno != 0)
			return fail_errno(err, "cannot start a thread");
	}
	drain->pauses = pauses;
	set_on(drain, true);
	return true;
}

void drain_undo(struct drain *drain)
{
	scoped_lock(&drain->lock);

	set_on(drain, false);
}

bool drain_is_on(struct drain *drain)
{
	return drain->is_on;
}

struct tally {
	const struct drain *drain;
	json_int_t runs, sandboxes, paused;
	json_t *failures;
};

/* Why a sandbox does not get where the drain, or its undoing, wants it; or NULL. */
static const char *failure_of(const struct drain *drain, const struct sandbox_info *info)
{
	bool is_paused = info->state == SANDBOX_PAUSED;

	if (drain->is_on && !drain->pauses)
		return info->state == SANDBOX_STOPPED && info->why_stopped
			       ? "is stopped, and so will not end by itself"
			       : NULL;

	bool is_behind = drain->is_on ? !is_paused : is_paused && info->why_stopped;
	const struct charge *charge = is_behind ? find_charge(drain, info->id) : NULL;

	return charge ? charge->setback.failure : NULL;
}

static bool count(void *context, const struct sandbox_info *info)
{
	struct tally *tally = context;
	bool is_paused = info->state == SANDBOX_PAUSED;
	const char *failure = failure_of(tally->drain, info);

	++*(!info->is_lasting ? &tally->runs : is_paused ? &tally->paused : &tally->sandboxes);
	if (failure)
		json_array_append_new(tally->failures, json_pack("{ss so}", "id", info->id,
								 "message", json_text(failure)));
	return true;
}

/* Admission knows too of the VMs that are not listed yet, and of those that are still dying. */
json_t *drain_report(struct drain *drain)
{
	scoped_lock(&drain->lock);
	struct capacity used = admission_used(drain->core->admission);
	struct tally tally = { drain, .failures = json_array() };

	sandboxes_visit(drain->core->sandboxes, NULL, false, count, &tally);

	bool is_empty = !used.vms && !used.queue && !tally.runs && !tally.sandboxes;
	const char *state = !drain->is_on ? "serving" : is_empty ? "drained" : "draining";

	return json_pack("{ss sI sI sI sI so}", "state", state, "queued", used.queue, "runs",
			 tally.runs, "sandboxes", tally.sandboxes, "paused", tally.paused,
			 "failures", tally.failures);
}

void drain_free(struct drain *drain)
{
	pthread_mutex_lock(&drain->lock);
	drain->is_stopping = true;
	pthread_cond_broadcast(&drain->changed);
	pthread_mutex_unlock(&drain->lock);
	for (size_t i = 0; i < drain->worker_count; i++)
		pthread_join(drain->workers[i], NULL);
	for (struct charge *charge = LIST_FIRST(&drain->charges), *next; charge; charge = next) {
		next = LIST_NEXT(charge, entry);
		drop_charge(charge);
	}
	free(drain);
}
