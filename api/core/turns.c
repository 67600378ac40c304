#include "api/core/turns.h"

#include "api/core/sandbox_table.h"

#define HANG_UP_CHECK_MS 250
#define SETTLE_TIMEOUT MINUTES(5)

bool sandbox_fail_in_state(const struct sandbox_info *info, struct error *err)
{
	const char *why = json_string_value(info->why_stopped);

	return fail_as(err, ERROR_CONFLICT, "%s is %s%s%s", info->id,
		       sandbox_state_name(info->state), why ? ": " : "", why ? why : "");
}

void sandbox_set_lasting(struct sandbox *sandbox, struct lasting *lasting)
{
	sandbox->lasting = lasting;
}

/* Under the lock. Any sandbox may be gone afterwards. */
static bool await_change(struct sandboxes *table, int client_fd, struct error *err)
{
	cond_wait_until(&table->changed, &table->lock, now_ms() + HANG_UP_CHECK_MS);
	return io_pause((struct wait){ 0, client_fd }, err);
}

static bool has_died(const struct sandbox *sandbox)
{
	return sandbox->machine && !sandbox->seat;
}

static bool has_chore(const struct sandbox *sandbox, int64_t now, enum chore *chore)
{
	const struct sandbox_info *info = &sandbox->info;

	if (sandbox->why_cancelled || has_died(sandbox))
		*chore = CHORE_BURY;
	else if (sandbox->is_wanted)
		*chore = CHORE_WAKE;
	else if (info->state == SANDBOX_RUNNING &&
		 (sandbox->is_out_of_time || info->deadline <= now))
		*chore = CHORE_EXPIRE;
	else
		return false;
	return true;
}

/* Chores go first, so that no stream of requests can keep a sandbox past its deadline. */
static bool is_settled(const struct sandbox *sandbox)
{
	enum chore chore;

	return !sandbox->is_taken &&
	       (sandbox->table->chores_are_over || !has_chore(sandbox, now_ms(), &chore));
}

struct lasting *sandboxes_take_turn(struct sandboxes *table, const struct tenant *scope,
				    const char *id, int client_fd, struct error *err)
{
	scoped_lock(&table->lock);

	for (struct sandbox *sandbox; (sandbox = sandboxes_find(table, scope, id, err));) {
		if (!sandbox->info.is_lasting) {
			fail_as(err, ERROR_CONFLICT, "%s is a run, which ends with its task", id);
			break;
		}
		if (is_settled(sandbox)) {
			sandbox->is_taken = true;
			return sandbox->lasting;
		}
		if (!await_change(table, client_fd, err))
			break;
	}
	return NULL;
}

void sandbox_end_turn(struct sandbox *sandbox, bool wake)
{
	sandbox_publish(sandbox);

	scoped_lock(&sandbox->table->lock);

	sandbox->is_taken = false;
	sandbox->is_wanted = wake;
	sandbox->is_out_of_time &= sandbox->info.state == SANDBOX_RUNNING;
	pthread_cond_broadcast(&sandbox->table->changed);
}

bool sandbox_has_died(struct sandbox *sandbox)
{
	scoped_lock(&sandbox->table->lock);

	return has_died(sandbox);
}

struct lasting *sandboxes_await_chore(struct sandboxes *table, enum chore *chore)
{
	scoped_lock(&table->lock);

	while (!table->chores_are_over) {
		int64_t now = now_ms(), next = now + DAYS(1);
		struct sandbox *sandbox;

		TAILQ_FOREACH(sandbox, &table->by_age, by_age) {
			if (sandbox->is_taken)
				continue;
			sandbox->is_taken = has_chore(sandbox, now, chore);
			if (sandbox->is_taken)
				return sandbox->lasting;
			if (sandbox->info.state == SANDBOX_RUNNING)
				next = MIN(next, sandbox->info.deadline);
		}
		cond_wait_until(&table->changed, &table->lock, next);
	}
	return NULL;
}

void sandboxes_end_chores(struct sandboxes *table)
{
	scoped_lock(&table->lock);

	table->chores_are_over = true;
	pthread_cond_broadcast(&table->changed);
}

struct lasting *sandboxes_take_any(struct sandboxes *table)
{
	scoped_lock(&table->lock);
	struct sandbox *first;

	while ((first = TAILQ_FIRST(&table->by_age)) && first->is_taken)
		pthread_cond_wait(&table->changed, &table->lock);
	if (!first)
		return NULL;
	first->is_taken = true;
	return first->lasting;
}

bool sandboxes_await_end(struct sandboxes *table, const char *id, int client_fd, struct error *err)
{
	scoped_lock(&table->lock);
	struct error gone;

	while (sandboxes_find(table, NULL, id, &gone))
		if (!await_change(table, client_fd, err))
			return false;
	return true;
}

uint64_t sandboxes_at_rest(struct sandboxes *table)
{
	scoped_lock(&table->lock);
	const struct sandbox *sandbox;
	uint64_t count = 0;

	TAILQ_FOREACH(sandbox, &table->seated, seated)
		count += !sandbox->is_taken && sandbox->seat && !sandbox->why_cancelled;
	return count;
}

static bool wakes_on_demand(const struct sandbox_info *info)
{
	return info->state == SANDBOX_PAUSED && info->terms.auto_resume;
}

/* Under the lock. */
static struct sandbox *find_settled(struct sandboxes *table, const struct tenant *scope,
				    const char *id, bool may_wake, struct error *err)
{
	int64_t deadline = now_ms() + SETTLE_TIMEOUT;
	struct sandbox *sandbox;

	while ((sandbox = sandboxes_find(table, scope, id, err)) && sandbox->info.is_lasting &&
	       now_ms() < deadline) {
		if (is_settled(sandbox)) {
			if (!may_wake || !wakes_on_demand(&sandbox->info))
				break;
			may_wake = false;
			sandbox->is_wanted = true;
			pthread_cond_broadcast(&table->changed);
		}
		cond_wait_until(&table->changed, &table->lock, deadline);
	}
	return sandbox;
}

/* Connecting never waits, so it can be done under the lock, which keeps the machine there. */
int sandboxes_connect(struct sandboxes *table, const struct tenant *scope, const char *id,
		      struct error *err)
{
	struct error refusal;
	bool may_wake = admission_is_open(table->admission, &refusal);
	scoped_lock(&table->lock);
	const struct sandbox *sandbox = find_settled(table, scope, id, may_wake, err);

	if (sandbox && sandbox->info.state == SANDBOX_RUNNING && sandbox->machine) {
		if (sandbox->note)
			table->observer.called(sandbox->note);
		return machine_connect_client(sandbox->machine, err);
	}
	if (sandbox && !may_wake && wakes_on_demand(&sandbox->info))
		*err = refusal;
	else if (sandbox)
		sandbox_fail_in_state(&sandbox->info, err);
	return -1;
}

void sandboxes_explain(struct sandboxes *table, const struct tenant *scope, const char *id,
		       struct error *err)
{
	scoped_lock(&table->lock);
	const struct sandbox *sandbox = find_settled(table, scope, id, false, err);

	if (sandbox && sandbox->why_cancelled)
		fail_as(err, ERROR_CONFLICT, "%s is ending: %s", id, sandbox->why_cancelled);
	else if (sandbox && sandbox->info.state != SANDBOX_RUNNING)
		sandbox_fail_in_state(&sandbox->info, err);
}
