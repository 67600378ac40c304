/* The programs that the host has started, each in a cgroup of its own. Any thread may call. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "common/scope.h"
#include "guest-agent/spawn.h"

#define PROCESS_UNNUMBERED (-1)

struct process {
	LIST_ENTRY(process) entry;
	struct processes *table;
	int64_t number; /* the host's */
	pid_t pid;
	bool is_listed;
	int64_t deadline;
	struct cgroup *cgroup;

	_Atomic uint64_t farewell_at; /* a standby's (standby/protocol.h), or 0 */

	int ended_fd; /* becomes readable when the next three are there */
	_Atomic int status;
	atomic_bool timed_out;
	atomic_bool bade_farewell; /* so it is only stopped, and has started nothing */
};

struct processes *processes_new(struct error *err);

/* Reaps every child that has ended. As PID 1 we get all the orphans too. */
void processes_reap(struct processes *table);

/* Becomes readable when processes_expire() has one to kill, and at no other time. */
int processes_timer_fd(const struct processes *table);
void processes_expire(struct processes *table);

/* Stops them all, and any that start later, or lets them go on. */
bool processes_freeze(struct processes *table, bool frozen, struct error *err);

/* Signals a process's group. */
bool processes_signal(struct processes *table, int64_t number, int signal, struct error *err);

/* After `timeout_ms`, unless that is 0, it is killed with all that it started. */
struct process *process_start(struct processes *table, int64_t number, struct spawn *plan,
			      int64_t timeout_ms, struct error *err);

/* Gives one that was started in advance its number, and a timeout that runs from `began_at`. */
void process_assign(struct process *process, int64_t number, int64_t began_at, int64_t timeout_ms);

/* Signals it `alone`, or its group. ERROR_CONFLICT once it has ended. */
bool process_signal(struct process *process, int signal, bool alone, struct error *err);

/* Kills it and all that it started. */
void process_free(struct process *process);
DEFINE_SCOPED(process, process_free);
