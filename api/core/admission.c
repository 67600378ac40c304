#include "api/core/admission.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "common/scope.h"

enum verdict { WAITING, ADMITTED, CROWDED_OUT, TURNED_AWAY, GAVE_UP };

struct ticket {
	TAILQ_ENTRY(ticket) entry; /* while WAITING */
	struct admission *admission;
	struct tenant *tenant;
	struct vm_size size;
	enum verdict verdict;
	int bell_fd; /* rung for the verdict */
};

struct admission {
	struct capacity limit;
	int64_t queue_timeout_ms;

	pthread_mutex_t lock;
	struct capacity used;
	bool closed;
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

/* `sign` is 1 or -1. */
static void count(const struct ticket *ticket, int64_t sign)
{
	ticket->admission->used.vms += (uint64_t)sign;
	ticket->admission->used.memory_mib += (uint64_t)(sign * ticket->size.memory_mib);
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

static struct ticket *next_in_turn(struct admission *admission)
{
	struct ticket *ticket, *best = NULL;

	admission->turn++;
	TAILQ_FOREACH(ticket, &admission->queue, entry) {
		bool is_tenants_first = ticket->tenant->line.last_seen != admission->turn;

		ticket->tenant->line.last_seen = admission->turn;
		if (is_tenants_first && quota_in_the_way(ticket) == QUOTAS_AT_ONCE &&
		    (!best || comes_before(ticket->tenant, best->tenant)))
			best = ticket;
	}
	return best;
}

/* Nobody passes the one whose turn it is, or a large VM would wait for ever behind small ones. */
static void admit_waiting(struct admission *admission)
{
	const struct capacity *used = &admission->used, *limit = &admission->limit;
	struct ticket *ticket;

	while (used->vms < limit->vms && (ticket = next_in_turn(admission)) &&
	       used->memory_mib + ticket->size.memory_mib <= limit->memory_mib) {
		count(ticket, 1);
		ticket->tenant->line.last_turn = admission->turn;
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
	admit_waiting(admission);
	if (admission->used.queue > admission->limit.queue)
		crowd_one_out(admission);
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
		return fail_as(err, ERROR_UNAVAILABLE, "the daemon is shutting down");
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
			       const struct vm_size *size, int client_fd, struct error *err)
{
	scoped_heap struct ticket *ticket = NEW(struct ticket);
	scoped_fd int bell_fd = eventfd(0, EFD_CLOEXEC);

	if (bell_fd < 0) {
		fail_errno(err, "cannot make an eventfd");
		return NULL;
	}
	if (size->memory_mib > admission->limit.memory_mib) {
		fail_as(err, ERROR_INVALID,
			"\"memory_mib\" is %u, and this host has %lu MiB for all its VMs together",
			size->memory_mib, admission->limit.memory_mib);
		return NULL;
	}
	*ticket = (struct ticket){
		.admission = admission, .tenant = tenant, .size = *size, .bell_fd = bell_fd
	};
	arrive(ticket);
	io_wait(bell_fd, POLLIN, (struct wait){ now_ms() + admission->queue_timeout_ms, client_fd },
		err);
	return leave_queue(ticket, err) ? take(ticket) : NULL;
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

struct capacity admission_used(struct admission *admission)
{
	scoped_lock(&admission->lock);

	return admission->used;
}
