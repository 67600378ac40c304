#include "guest-agent/process.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

struct processes {
	int cgroup_fd;
	pthread_mutex_t lock;
	LIST_HEAD(, process) running;
};

struct processes *processes_new(struct error *err)
{
	int cgroup_fd = cgroup_make_parent(err);

	if (cgroup_fd < 0)
		return NULL;

	struct processes *table = NEW(struct processes);

	*table = (struct processes){ cgroup_fd, PTHREAD_MUTEX_INITIALIZER, { NULL } };
	return table;
}

static void forget(struct process *process)
{
	if (process->pid > 0)
		LIST_REMOVE(process, entry);
	process->pid = 0;
}

static void note_end(struct processes *table, pid_t pid, int status)
{
	scoped_lock(&table->lock);
	struct process *process;

	LIST_FOREACH(process, &table->running, entry)
		if (process->pid == pid) {
			forget(process);
			process->status = status;
			eventfd_write(process->ended_fd, 1);
			return;
		}
}

void processes_reap(struct processes *table)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		note_end(table, pid, status);
}

bool processes_signal(struct processes *table, int64_t id, int signal, struct error *err)
{
	scoped_lock(&table->lock);
	const struct process *process;

	LIST_FOREACH(process, &table->running, entry)
		if (process->id == id)
			return kill(-process->pid, signal) == 0 || fail_errno(err, "cannot signal");
	return fail(err, "the process is not running");
}

/* Under the lock, so that the process is listed before it can be found to have ended. */
static bool spawn_listed(struct process *process, struct spawn *plan, struct error *err)
{
	scoped_lock(&process->table->lock);

	plan->cgroup = process->cgroup;
	process->pid = spawn(plan, err);
	if (process->pid > 0)
		LIST_INSERT_HEAD(&process->table->running, process, entry);
	return process->pid > 0;
}

struct process *process_start(struct processes *table, int64_t id, struct spawn *plan,
			      struct error *err)
{
	scoped(process) *process = NEW(struct process);

	process->table = table;
	process->id = id;
	process->ended_fd = eventfd(0, EFD_CLOEXEC);
	if (process->ended_fd < 0) {
		fail_errno(err, "cannot make an eventfd");
		return NULL;
	}
	process->cgroup = cgroup_new(table->cgroup_fd, id, err);
	return process->cgroup && spawn_listed(process, plan, err) ? take(process) : NULL;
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
