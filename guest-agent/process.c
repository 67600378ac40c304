#include "guest-agent/process.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "guest-agent/standby/protocol.h"

struct processes {
	int cgroup_fd;
	int timer_fd;
	_Atomic int64_t started;
	pthread_mutex_t lock;
	LIST_HEAD(, process) running;
};

struct processes *processes_new(struct error *err)
{
	scoped_fd int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

	if (timer_fd < 0) {
		fail_errno(err, "cannot make a timer");
		return NULL;
	}

	int cgroup_fd = cgroup_make_parent(err);

	if (cgroup_fd < 0)
		return NULL;

	struct processes *table = NEW(struct processes);

	*table = (struct processes){ cgroup_fd, take_fd(&timer_fd),
				     .lock = PTHREAD_MUTEX_INITIALIZER };
	return table;
}

static void set_timer(const struct processes *table)
{
	const struct process *process;
	struct itimerspec when = { 0 };
	int64_t first = NO_DEADLINE;

	LIST_FOREACH(process, &table->running, entry)
		first = MIN(first, process->deadline);
	if (first != NO_DEADLINE)
		when.it_value = (struct timespec){ first / 1000, first % 1000 * 1000000 };
	timerfd_settime(table->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static void forget(struct process *process)
{
	if (!process->is_listed)
		return;
	LIST_REMOVE(process, entry);
	process->is_listed = false;
	if (process->deadline != NO_DEADLINE)
		set_timer(process->table);
}

/* Whether it has stopped in place of an exit. If so, `status` becomes that exit's. */
static bool read_farewell(const struct process *process, int *status)
{
	uint64_t word = 0;
	struct iovec ours = { &word, sizeof(word) };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in that process */
	struct iovec theirs = { (void *)process->farewell_at, sizeof(word) };

	if (!process->farewell_at || process_vm_readv(process->pid, &ours, 1, &theirs, 1, 0) < 0 ||
	    word - STANDBY_FAREWELL > UINT8_MAX)
		return false;
	*status = W_EXITCODE((uint8_t)word, 0);
	return true;
}

static void note_change(struct processes *table, pid_t pid, int status)
{
	scoped_lock(&table->lock);
	struct process *process;
	bool is_stopped = WIFSTOPPED(status);

	LIST_FOREACH(process, &table->running, entry)
		if (process->pid == pid)
			break;
	if (!process || (is_stopped && !read_farewell(process, &status)))
		return;
	forget(process);
	process->status = status;
	process->bade_farewell = is_stopped;
	eventfd_write(process->ended_fd, 1);
}

void processes_reap(struct processes *table)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
		note_change(table, pid, status);
}

int processes_timer_fd(const struct processes *table)
{
	return table->timer_fd;
}

void processes_expire(struct processes *table)
{
	scoped_lock(&table->lock);
	struct process *process;

	LIST_FOREACH(process, &table->running, entry)
		if (process->deadline <= now_ms()) {
			process->deadline = NO_DEADLINE;
			process->timed_out = true;
			cgroup_kill(process->cgroup);
		}
	set_timer(table);
}

bool processes_freeze(struct processes *table, bool frozen, struct error *err)
{
	return cgroup_freeze_all(table->cgroup_fd, frozen, err);
}

static bool signal_locked(const struct process *process, int signal, bool alone, struct error *err)
{
	if (!process || !process->is_listed || process->pid <= 0)
		return fail_as(err, ERROR_CONFLICT, "the process is not running");
	return kill(alone ? process->pid : -process->pid, signal) == 0 ||
	       fail_errno(err, "cannot signal");
}

bool processes_signal(struct processes *table, int64_t number, int signal, struct error *err)
{
	scoped_lock(&table->lock);
	const struct process *process;

	LIST_FOREACH(process, &table->running, entry)
		if (process->number == number)
			break;
	return signal_locked(process, signal, false, err);
}

bool process_signal(struct process *process, int signal, bool alone, struct error *err)
{
	scoped_lock(&process->table->lock);

	return signal_locked(process, signal, alone, err);
}

static void enlist(struct process *process)
{
	scoped_lock(&process->table->lock);

	LIST_INSERT_HEAD(&process->table->running, process, entry);
	process->is_listed = true;
}

void process_assign(struct process *process, int64_t number, int64_t began_at, int64_t timeout_ms)
{
	scoped_lock(&process->table->lock);

	process->number = number;
	if (timeout_ms > 0 && process->is_listed) {
		process->deadline = began_at + timeout_ms;
		set_timer(process->table);
	}
}

/*
 * It is listed first, so that it cannot be found to have ended before that. Holding the lock
 * instead would stall the agent whenever a child waits before its exec, as one does that is frozen.
 */
struct process *process_start(struct processes *table, int64_t number, struct spawn *plan,
			      int64_t timeout_ms, struct error *err)
{
	scoped(process) *process = NEW(struct process);

	process->table = table;
	process->number = number;
	process->deadline = NO_DEADLINE;
	process->ended_fd = eventfd(0, EFD_CLOEXEC);
	if (process->ended_fd < 0) {
		fail_errno(err, "cannot make an eventfd");
		return NULL;
	}
	plan->cgroup = process->cgroup = cgroup_new(table->cgroup_fd, ++table->started, err);
	if (!process->cgroup)
		return NULL;
	enlist(process);
	if (!spawn(plan, &process->pid, err))
		return NULL;
	process_assign(process, number, now_ms(), timeout_ms);
	return take(process);
}

void process_free(struct process *process)
{
	pthread_mutex_lock(&process->table->lock);
	forget(process);
	pthread_mutex_unlock(&process->table->lock);

	if (process->cgroup)
		cgroup_free(process->cgroup);
	close_fd(&process->ended_fd);
	free(process);
}
