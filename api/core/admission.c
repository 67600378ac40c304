#include "api/core/admission.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "common/scope.h"

/*
 * Room is saved up for a large VM whose turn it is, or it would wait for ever behind small ones.
 * But everybody else stands still meanwhile, so a tenant gets only so much of that.
 */
#define SAVING_UP_TIME SECONDS(5)
#define SAVING_UP_PERIOD MINUTES(1)
#define RECONSIDER_MS 1000

enum verdict { WAITING, ADMITTED, CROWDED_OUT, TURNED_AWAY, SENT_ELSEWHERE, GAVE_UP };

struct ticket {
	TAILQ_ENTRY(ticket) entry; /* while WAITING */
	struct admission *admission;
	struct tenant *tenant;
	struct vm_size size;
	uint64_t host_mib;
	enum verdict verdict;
	int bell_fd; /* rung for the verdict */
};

struct admission {
	struct capacity limit;
	int64_t queue_timeout_ms;

	pthread_mutex_t lock;
	struct capacity used;
	bool closed, draining;
	uint64_t turn; /* counts passes over the queue */
	TAILQ_HEAD(, ticket) queue;
};

struct admission *admission_new(const struct capacity *limit, int64_t queue_timeout_ms)
{
	struct admission *admission = NEW(struct admission);

	admission->limit = *limit;
	admission->queue_timeout_ms = queue_timeout_ms;
	pthread_mutex_init(&admission->lock, NULL);
	TAILQ_INIT(&admission->queue);
	return admission;
}

void admission_free(struct admission *admission)
{
	free(admission);
}

static void decide(struct ticket *ticket, enum verdict verdict)
{
	TAILQ_REMOVE(&ticket->admission->queue, ticket, entry);
	ticket->admission->used.queue--;
	ticket->tenant->line.queued--;
	ticket->verdict = verdict;
	eventfd_write(ticket->bell_fd, 1);
}

/*
 * With what the host cannot reclaim: page tables, the table of a disk's seals, and the VMM itself.
 */
static uint64_t host_mib_for(const struct vm_size *size)
{
	return size->memory_mib + size->memory_mib / 256 + size->disk_mib / 160 + 16;
}

static bool fits(const struct ticket *ticket)
{
	const struct admission *admission = ticket->admission;

	return admission->used.memory_mib + ticket->host_mib <= admission->limit.memory_mib;
}

/* `sign` is 1 or -1. */
static void count(const struct ticket *ticket, int64_t sign)
{
	ticket->admission->used.vms += (uint64_t)sign;
	ticket->admission->used.memory_mib += (uint64_t)sign * ticket->host_mib;
	for (enum quota i = 0; i < QUOTAS_AT_ONCE; i++)
		ticket->tenant->at_once[i] += (uint64_t)sign * quota_taken_by(i, &ticket->size);
}

/* The quota that keeps it waiting, or QUOTAS_AT_ONCE. */
static enum quota quota_in_the_way(const struct ticket *ticket)
{
	const struct tenant *tenant = ticket->tenant;
	enum quota i = 0;

	while (i < QUOTAS_AT_ONCE &&
	       tenant->at_once[i] + quota_taken_by(i, &ticket->size) <= tenant->quota[i])
		i++;
	return i;
}

/* Fewer VMs for its weight or, failing that, longer without a turn. */
static bool comes_before(const struct tenant *a, const struct tenant *b)
{
	uint64_t a_load = a->at_once[QUOTA_VMS] * b->quota[QUOTA_CPU_WEIGHT];
	uint64_t b_load = b->at_once[QUOTA_VMS] * a->quota[QUOTA_CPU_WEIGHT];

	return a_load != b_load ? a_load < b_load : a->line.last_turn < b->line.last_turn;
}

static bool may_hold_others_up(const struct tenant *tenant)
{
	int64_t since = now_ms() - tenant->line.saving_since;

	return !tenant->line.saving_since || since < SAVING_UP_TIME || since > SAVING_UP_PERIOD;
}

static struct ticket *next_in_turn(struct admission *admission)
{
	struct ticket *ticket, *best = NULL;

	admission->turn++;
	TAILQ_FOREACH(ticket, &admission->queue, entry) {
		bool is_tenants_first = ticket->tenant->line.last_seen != admission->turn;

		ticket->tenant->line.last_seen = admission->turn;
		if (is_tenants_first && quota_in_the_way(ticket) == QUOTAS_AT_ONCE &&
		    (fits(ticket) || may_hold_others_up(ticket->tenant)) &&
		    (!best || comes_before(ticket->tenant, best->tenant)))
			best = ticket;
	}
	return best;
}

static void admit_waiting(struct admission *admission)
{
	struct ticket *ticket;

	while (admission->used.vms < admission->limit.vms && (ticket = next_in_turn(admission))) {
		struct tenant *tenant = ticket->tenant;

		if (!fits(ticket)) {
			if (!tenant->line.saving_since ||
			    now_ms() - tenant->line.saving_since > SAVING_UP_PERIOD)
				tenant->line.saving_since = now_ms();
			return;
		}
		count(ticket, 1);
		tenant->line.last_turn = admission->turn;
		decide(ticket, ADMITTED);
	}
}

/* The latest run of whoever has the most waiting, so that one burst cannot lock others out. */
static void crowd_one_out(struct admission *admission)
{
	struct ticket *ticket, *loser = TAILQ_FIRST(&admission->queue);

	TAILQ_FOREACH(ticket, &admission->queue, entry)
		if (ticket->tenant->line.queued >= loser->tenant->line.queued)
			loser = ticket;
	decide(loser, CROWDED_OUT);
}

static void arrive(struct ticket *ticket)
{
	struct admission *admission = ticket->admission;
	scoped_lock(&admission->lock);

	TAILQ_INSERT_TAIL(&admission->queue, ticket, entry);
	admission->used.queue++;
	ticket->tenant->line.queued++;
	if (admission->closed)
		decide(ticket, TURNED_AWAY);
	else if (admission->draining)
		decide(ticket, SENT_ELSEWHERE);
	admit_waiting(admission);
	if (admission->used.queue > admission->limit.queue)
		crowd_one_out(admission);
}

static bool fail_closed(struct error *err)
{
	return fail_as(err, ERROR_UNAVAILABLE, "the daemon is shutting down");
}

static bool fail_draining(struct error *err)
{
	return fail_as(err, ERROR_DRAINING,
		       "this host is draining, and starts no VM; use another, or have its operator "
		       "run `mayfly drain --undo`");
}

/* `err` says why the wait ended, unless the bell did that. */
static bool leave_queue(struct ticket *ticket, struct error *err)
{
	struct admission *admission = ticket->admission;
	scoped_lock(&admission->lock);
	enum quota quota = quota_in_the_way(ticket);
	double seconds = (double)admission->queue_timeout_ms / 1000;

	if (ticket->verdict == ADMITTED)
		return true;
	if (ticket->verdict == TURNED_AWAY)
		return fail_closed(err);
	if (ticket->verdict == SENT_ELSEWHERE)
		return fail_draining(err);
	if (ticket->verdict == CROWDED_OUT)
		return fail_as(err, ERROR_BUSY,
			       "there is no room, and the queue is full; try again soon");

	decide(ticket, GAVE_UP);
	admit_waiting(admission);
	if (err->kind == ERROR_TIMEOUT && quota < QUOTAS_AT_ONCE)
		fail_as(err, ERROR_BUSY,
			"your other runs filled the quota \"%s\" for %g s; try again soon",
			quota_name(quota), seconds);
	else if (err->kind == ERROR_TIMEOUT)
		fail_as(err, ERROR_BUSY, "the host stayed full for %g s; try again soon", seconds);
	return false;
}

struct ticket *admission_enter(struct admission *admission, struct tenant *tenant,
			       const struct vm_size *size, uint64_t extra_mib, int client_fd,
			       struct error *err)
{
	uint64_t host_mib = host_mib_for(size) + extra_mib;
	scoped_heap struct ticket *ticket = NEW(struct ticket);
	scoped_fd int bell_fd = eventfd(0, EFD_CLOEXEC);

	if (bell_fd < 0) {
		fail_errno(err, "cannot make an eventfd");
		return NULL;
	}
	if (host_mib > admission->limit.memory_mib) {
		fail_as(err, ERROR_INVALID,
			"\"memory_mib\" is %u, which takes %lu MiB of the %lu that this host has "
			"for all VMs",
			size->memory_mib, host_mib, admission->limit.memory_mib);
		return NULL;
	}
	*ticket = (struct ticket){ .admission = admission,
				   .tenant = tenant,
				   .size = *size,
				   .host_mib = host_mib,
				   .bell_fd = bell_fd };
	arrive(ticket);

	struct wait wait = { now_ms() + admission->queue_timeout_ms, client_fd };

	while (!io_wait(bell_fd, POLLIN, wait_at_most(wait, RECONSIDER_MS), err) &&
	       err->kind == ERROR_TIMEOUT && now_ms() < wait.deadline)
		admission_reconsider(admission);
	return leave_queue(ticket, err) ? take(ticket) : NULL;
}

struct ticket *admission_seize(struct admission *admission, struct tenant *tenant,
			       const struct vm_size *size, uint64_t extra_mib)
{
	scoped_lock(&admission->lock);
	struct ticket *ticket = NEW(struct ticket);

	*ticket = (struct ticket){ .admission = admission,
				   .tenant = tenant,
				   .size = *size,
				   .host_mib = host_mib_for(size) + extra_mib };
	count(ticket, 1);
	return ticket;
}

bool admission_hold(struct admission *admission, struct tenant *tenant, uint64_t mib,
		    struct error *err)
{
	scoped_lock(&admission->lock);

	if (admission->used.memory_mib + mib > admission->limit.memory_mib ||
	    tenant->line.held_mib + mib > tenant->quota[QUOTA_MEMORY_MIB])
		return fail_as(err, ERROR_BUSY,
			       "there is no room for a copy of %lu MiB of memory; try again soon",
			       mib);
	admission->used.memory_mib += mib;
	tenant->line.held_mib += mib;
	return true;
}

void admission_let_go(struct admission *admission, struct tenant *tenant, uint64_t mib)
{
	scoped_lock(&admission->lock);

	admission->used.memory_mib -= mib;
	tenant->line.held_mib -= mib;
	admit_waiting(admission);
}

void ticket_shed(struct ticket *ticket)
{
	scoped_lock(&ticket->admission->lock);

	count(ticket, -1);
	ticket->host_mib = host_mib_for(&ticket->size);
	count(ticket, 1);
	admit_waiting(ticket->admission);
}

void ticket_return(struct ticket *ticket)
{
	struct admission *admission = ticket->admission;
	scoped_lock(&admission->lock);

	count(ticket, -1);
	free(ticket);
	admit_waiting(admission);
}

void admission_reconsider(struct admission *admission)
{
	scoped_lock(&admission->lock);

	admit_waiting(admission);
}

void admission_close(struct admission *admission, bool turn_away)
{
	scoped_lock(&admission->lock);

	admission->closed = true;
	while (turn_away && !TAILQ_EMPTY(&admission->queue))
		decide(TAILQ_FIRST(&admission->queue), TURNED_AWAY);
}

void admission_set_draining(struct admission *admission, bool draining)
{
	scoped_lock(&admission->lock);

	admission->draining = draining;
}

bool admission_is_open(struct admission *admission, struct error *err)
{
	scoped_lock(&admission->lock);

	return admission->closed ? fail_closed(err) : !admission->draining || fail_draining(err);
}

struct capacity admission_used(struct admission *admission)
{
	scoped_lock(&admission->lock);

	return admission->used;
}
