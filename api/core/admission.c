#include "api/core/admission.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "common/scope.h"

struct ticket {
	TAILQ_ENTRY(ticket) entry;
	struct admission *admission;
	uint32_t memory_mib;
	bool admitted;
	int bell_fd; /* while it is in the queue */
};

struct admission {
	struct capacity limit;
	int64_t queue_timeout_ms;

	pthread_mutex_t lock;
	struct capacity used;
	bool closed;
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

static bool try_admit(struct ticket *ticket)
{
	struct admission *admission = ticket->admission;
	struct capacity *used = &admission->used;

	if (used->vms == admission->limit.vms ||
	    used->memory_mib + ticket->memory_mib > admission->limit.memory_mib)
		return false;
	used->vms++;
	used->memory_mib += ticket->memory_mib;
	ticket->admitted = true;
	return true;
}

/* Nobody passes the first in line, or a large VM would wait for ever behind small ones. */
static void admit_waiting(struct admission *admission)
{
	struct ticket *ticket;

	TAILQ_FOREACH(ticket, &admission->queue, entry) {
		if (ticket->admitted)
			continue;
		if (!try_admit(ticket))
			return;
		admission->used.queue--;
		eventfd_write(ticket->bell_fd, 1);
	}
}

static bool fail_closed(struct error *err)
{
	return fail_as(err, ERROR_UNAVAILABLE, "the daemon is shutting down");
}

/* Admits the ticket or queues it. */
static bool arrive(struct ticket *ticket, struct error *err)
{
	struct admission *admission = ticket->admission;
	scoped_lock(&admission->lock);

	if (admission->closed)
		return fail_closed(err);
	if (admission->used.queue == 0 && try_admit(ticket))
		return true;
	if (admission->used.queue >= admission->limit.queue)
		return fail_as(err, ERROR_BUSY,
			       "the host is full, and so is its queue; try again soon");
	ticket->bell_fd = eventfd(0, EFD_CLOEXEC);
	if (ticket->bell_fd < 0)
		return fail_errno(err, "cannot make an eventfd");
	TAILQ_INSERT_TAIL(&admission->queue, ticket, entry);
	admission->used.queue++;
	return true;
}

static bool wait_in_queue(struct ticket *ticket, int client_fd, struct error *err)
{
	struct admission *admission = ticket->admission;
	struct wait wait = { now_ms() + admission->queue_timeout_ms, client_fd };
	bool called = io_wait(ticket->bell_fd, POLLIN, wait, err);
	scoped_lock(&admission->lock);

	TAILQ_REMOVE(&admission->queue, ticket, entry);
	close_fd(&ticket->bell_fd);
	if (ticket->admitted)
		return true;
	admission->used.queue--;
	admit_waiting(admission);
	if (called)
		return fail_closed(err);
	if (err->kind == ERROR_TIMEOUT)
		fail_as(err, ERROR_BUSY, "the host stayed full for %g s; try again soon",
			(double)admission->queue_timeout_ms / 1000);
	return false;
}

struct ticket *admission_enter(struct admission *admission, const struct vm_size *size,
			       int client_fd, struct error *err)
{
	scoped_heap struct ticket *ticket = NEW(struct ticket);

	*ticket = (struct ticket){ .admission = admission,
				   .memory_mib = size->memory_mib,
				   .bell_fd = -1 };
	if (size->memory_mib > admission->limit.memory_mib) {
		fail_as(err, ERROR_INVALID,
			"\"memory_mib\" is %u, and this host has %lu MiB for all its VMs together",
			size->memory_mib, admission->limit.memory_mib);
		return NULL;
	}
	if (!arrive(ticket, err) ||
	    (ticket->bell_fd >= 0 && !wait_in_queue(ticket, client_fd, err)))
		return NULL;
	return take(ticket);
}

void ticket_return(struct ticket *ticket)
{
	struct admission *admission = ticket->admission;
	scoped_lock(&admission->lock);

	admission->used.vms--;
	admission->used.memory_mib -= ticket->memory_mib;
	free(ticket);
	admit_waiting(admission);
}

void admission_close(struct admission *admission, bool turn_away)
{
	scoped_lock(&admission->lock);
	const struct ticket *ticket;

	admission->closed = true;
	TAILQ_FOREACH(ticket, &admission->queue, entry)
		if (turn_away)
			eventfd_write(ticket->bell_fd, 1);
}

struct capacity admission_used(struct admission *admission)
{
	scoped_lock(&admission->lock);

	return admission->used;
}
