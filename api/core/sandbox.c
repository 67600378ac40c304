#include "api/core/sandbox.h"

#include <search.h>
#include <string.h>

#include "api/core/ids.h"
#include "api/core/sandbox_table.h"

#define USUAL_WEIGHT 100 /* a new cgroup's */

static const char shutting_down[] = "the daemon was shut down by force";

/* Outlives its sandbox, until the VM is gone. */
struct seat {
	struct sandboxes *table;
	struct ticket *ticket;
	char id[SANDBOX_ID_CHARS + 1];
};

const char *sandbox_state_name(enum sandbox_state state)
{
	static const char *const names[SANDBOX_STATE_COUNT] = {
		[SANDBOX_STARTING] = "starting", [SANDBOX_RUNNING] = "running",
		[SANDBOX_SAVING] = "saving",	 [SANDBOX_PAUSING] = "pausing",
		[SANDBOX_PAUSED] = "paused",	 [SANDBOX_RESUMING] = "resuming",
		[SANDBOX_STOPPED] = "stopped",	 [SANDBOX_FINISHING] = "finishing",
	};

	return names[state];
}

struct sandbox_terms sandbox_terms_copy(const struct sandbox_terms *terms)
{
	struct sandbox_terms copy = *terms;

	copy.labels = json_deep_copy(terms->labels);
	copy.network = json_deep_copy(terms->network);
	copy.notes = json_deep_copy(terms->notes);
	return copy;
}

void sandbox_terms_release(struct sandbox_terms *terms)
{
	json_decref(take(terms->labels));
	json_decref(take(terms->network));
	json_decref(take(terms->notes));
}

struct sandbox_info sandbox_info_copy(const struct sandbox_info *info)
{
	struct sandbox_info copy = *info;

	copy.terms = sandbox_terms_copy(&info->terms);
	copy.why_stopped = json_deep_copy(info->why_stopped);
	return copy;
}

void sandbox_info_release(struct sandbox_info *info)
{
	sandbox_terms_release(&info->terms);
	json_decref(take(info->why_stopped));
}

void sandbox_info_set_deadline(struct sandbox_info *info, int64_t deadline)
{
	if (deadline != info->deadline)
		info->expires_wall_ms = deadline - now_ms() + wall_ms();
	info->deadline = deadline;
}

struct sandboxes *sandboxes_new(const char *node_id, struct admission *admission, struct pool *pool)
{
	struct sandboxes *table = NEW(struct sandboxes);

	table->admission = admission;
	table->pool = pool;
	memcpy(table->node_id, node_id, NODE_ID_CHARS);
	pthread_mutex_init(&table->lock, NULL);
	pthread_cond_init(&table->changed, NULL);
	TAILQ_INIT(&table->by_age);
	TAILQ_INIT(&table->seated);
	return table;
}

void sandboxes_free(struct sandboxes *table)
{
	free(table);
}

static bool is_in(const struct sandbox *sandbox, const struct tenant *scope)
{
	return !scope || sandbox->info.tenant == scope;
}

void sandboxes_visit(struct sandboxes *table, const struct tenant *scope, bool newest_first,
		     bool (*visit)(void *context, const struct sandbox_info *info), void *context)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox = newest_first ? TAILQ_LAST(&table->by_age, sandbox_list)
					       : TAILQ_FIRST(&table->by_age);

	while (sandbox && (!is_in(sandbox, scope) || visit(context, &sandbox->info)))
		sandbox = newest_first ? TAILQ_PREV(sandbox, sandbox_list, by_age)
				       : TAILQ_NEXT(sandbox, by_age);
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(a, b);
}

struct sandbox *sandboxes_find(struct sandboxes *table, const struct tenant *scope, const char *id,
			       struct error *err)
{
	char **found = tfind(id, &table->by_id, compare_ids);
	struct sandbox *sandbox = found ? container_of(*found, struct sandbox, info.id) : NULL;

	if (sandbox && is_in(sandbox, scope))
		return sandbox;
	fail_as(err, ERROR_NOT_FOUND, "nothing with the id %.100s is running or paused", id);
	return NULL;
}

bool sandboxes_get(struct sandboxes *table, const struct tenant *scope, const char *id,
		   struct sandbox_info *copy, struct error *err)
{
	scoped_lock(&table->lock);
	const struct sandbox *sandbox = sandboxes_find(table, scope, id, err);

	if (sandbox)
		*copy = sandbox_info_copy(&sandbox->info);
	return sandbox != NULL;
}

static void cancel(struct sandbox *sandbox, const char *why)
{
	if (!sandbox->why_cancelled || sandbox->why_cancelled == shutting_down)
		sandbox->why_cancelled = why;
	if (sandbox->machine)
		machine_kill(sandbox->machine);
	if (sandbox->info.is_lasting)
		pthread_cond_broadcast(&sandbox->table->changed);
}

struct tenant *sandboxes_cancel(struct sandboxes *table, const struct tenant *scope, const char *id,
				bool lasting, struct error *err)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox = sandboxes_find(table, scope, id, err);

	if (sandbox && sandbox->info.is_lasting != lasting)
		fail_as(err, ERROR_NOT_FOUND, "%s is no %s", id, lasting ? "sandbox" : "run");
	if (!sandbox || sandbox->info.is_lasting != lasting)
		return NULL;
	cancel(sandbox, lasting ? "it was killed" : "the run was cancelled");
	return sandbox->info.tenant;
}

void sandboxes_cancel_tenant(struct sandboxes *table, const struct tenant *tenant, const char *why)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &table->by_age, by_age)
		if (is_in(sandbox, tenant))
			cancel(sandbox, why);
}

void sandboxes_call_time(struct sandboxes *table, const struct tenant *tenant, const char *why)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &table->seated, seated) {
		if (is_in(sandbox, tenant) && !sandbox->info.is_lasting) {
			cancel(sandbox, why);
		} else if (is_in(sandbox, tenant) && sandbox->info.state != SANDBOX_STOPPED) {
			sandbox->is_out_of_time = true;
			pthread_cond_broadcast(&table->changed);
		}
	}
}

void sandboxes_cancel_all(struct sandboxes *table)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox;

	table->all_cancelled = true;
	TAILQ_FOREACH(sandbox, &table->seated, seated)
		cancel(sandbox, shutting_down);
}

/*
 * A pooled VM has its cgroup before it has a tenant, and moving a process is slow. So tenants have
 * no cgroups; each one's weight is divided among its VMs.
 */
void sandboxes_reweigh(struct sandboxes *table, const struct tenant *tenant)
{
	scoped_lock(&table->lock);
	unsigned weight = tenant->quota[QUOTA_CPU_WEIGHT], count = 0;
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &table->seated, seated)
		count += is_in(sandbox, tenant);
	weight = MAX(weight / MAX(count, 1), 1);
	TAILQ_FOREACH(sandbox, &table->seated, seated)
		if (is_in(sandbox, tenant) && sandbox->weight != weight)
			machine_set_weight(sandbox->machine, sandbox->weight = weight);
}

/* `sign` is 1 or -1. */
static void count_load(struct sandbox *sandbox, int sign)
{
	struct sandboxes *table = sandbox->table;

	if (sandbox->info.is_lasting)
		return;
	table->busy_vcpus += (unsigned)sign * sandbox->info.size.vcpus;
	pool_note_load(table->pool, table->busy_vcpus);
}

struct sandbox *sandbox_enlist(struct sandboxes *table, const struct sandbox_info *info)
{
	struct sandbox *sandbox = NEW(struct sandbox);
	struct sandbox_info *own = &sandbox->own;

	*sandbox = (struct sandbox){ .table = table,
				     .own = sandbox_info_copy(info),
				     .is_taken = true };
	own->enlisted_us = now_us();
	if (!*info->id)
		id_fill(mempcpy(own->id, table->node_id, NODE_ID_CHARS),
			SANDBOX_ID_CHARS - NODE_ID_CHARS);

	scoped_lock(&table->lock);

	if (!*info->id) {
		own->created_wall_ms = wall_ms();
		own->serial = MAX(own->created_wall_ms * 1000, table->last_serial + 1);
	}
	table->last_serial = own->serial;
	sandbox->info = sandbox_info_copy(own);
	TAILQ_INSERT_TAIL(&table->by_age, sandbox, by_age);
	if (!tsearch(sandbox->info.id, &table->by_id, compare_ids))
		abort();
	count_load(sandbox, 1);
	if (table->observer.arrived)
		sandbox->note = table->observer.arrived(table->observer.context, &sandbox->info);
	return sandbox;
}

static void vacate(void *context)
{
	scoped_heap struct seat *seat = context;
	struct error ignored;

	ticket_return(seat->ticket);

	scoped_lock(&seat->table->lock);
	struct sandbox *sandbox = sandboxes_find(seat->table, NULL, seat->id, &ignored);

	if (sandbox && sandbox->seat == seat) {
		sandbox->seat = NULL;
		pthread_cond_broadcast(&seat->table->changed);
	}
}

void sandbox_seat(struct sandbox *sandbox, struct machine *machine, struct ticket *ticket)
{
	struct sandboxes *table = sandbox->table;
	struct seat *seat = NEW(struct seat);

	*seat = (struct seat){ .table = table, .ticket = ticket };
	memcpy(seat->id, sandbox->own.id, sizeof(seat->id));

	pthread_mutex_lock(&table->lock);
	sandbox->machine = machine;
	sandbox->seat = seat;
	sandbox->weight = sandbox->own.state == SANDBOX_STARTING ? USUAL_WEIGHT : 0;
	TAILQ_INSERT_TAIL(&table->seated, sandbox, seated);
	if (sandbox->why_cancelled || table->all_cancelled)
		cancel(sandbox, shutting_down);
	pthread_mutex_unlock(&table->lock);

	machine_when_gone(machine, vacate, seat);
	sandboxes_reweigh(table, sandbox->own.tenant);
}

struct machine *sandbox_unseat(struct sandbox *sandbox)
{
	struct sandboxes *table = sandbox->table;

	if (!sandbox->machine)
		return NULL;
	pthread_mutex_lock(&table->lock);

	struct machine *machine = take(sandbox->machine);

	sandbox->seat = NULL;
	TAILQ_REMOVE(&table->seated, sandbox, seated);
	pthread_mutex_unlock(&table->lock);
	sandboxes_reweigh(table, sandbox->own.tenant);
	return machine;
}

void sandbox_free(struct sandbox *sandbox)
{
	struct sandboxes *table = sandbox->table;
	struct machine *machine = sandbox_unseat(sandbox);

	if (machine)
		machine_free(machine);

	scoped_lock(&table->lock);

	TAILQ_REMOVE(&table->by_age, sandbox, by_age);
	tdelete(sandbox->info.id, &table->by_id, compare_ids);
	count_load(sandbox, -1);
	if (sandbox->note)
		table->observer.left(sandbox->note);
	pthread_cond_broadcast(&table->changed);
	sandbox_info_release(&sandbox->own);
	sandbox_info_release(&sandbox->info);
	free(sandbox);
}

struct sandbox_info *sandbox_info(struct sandbox *sandbox)
{
	return &sandbox->own;
}

void sandbox_publish(struct sandbox *sandbox)
{
	scoped_lock(&sandbox->table->lock);

	sandbox_info_release(&sandbox->info);
	sandbox->info = sandbox_info_copy(&sandbox->own);
	if (sandbox->note)
		sandbox->table->observer.changed(sandbox->note, &sandbox->info);
}

void sandbox_set_state(struct sandbox *sandbox, enum sandbox_state state)
{
	sandbox->own.state = state;
	sandbox_publish(sandbox);
}

struct machine *sandbox_machine(const struct sandbox *sandbox)
{
	return sandbox->machine;
}

void sandbox_pardon(struct sandbox *sandbox)
{
	scoped_lock(&sandbox->table->lock);

	if (sandbox->why_cancelled == shutting_down)
		sandbox->why_cancelled = NULL;
}

const char *sandbox_why_cancelled(const struct sandbox *sandbox)
{
	return sandbox->why_cancelled;
}
