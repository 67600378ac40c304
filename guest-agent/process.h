/* The commands that the host has started, by the host's number for each. Any thread may call. */
#pragma once

#include <sys/queue.h>

#include "common/scope.h"
#include "guest-agent/spawn.h"

struct process {
	LIST_ENTRY(process) entry;
	struct processes *table;
	int64_t id;
	pid_t pid;
	struct cgroup *cgroup;
	int ended_fd; /* becomes readable when `status` is there */
	_Atomic int status;
};

struct processes *processes_new(struct error *err);

/* Reaps every child that has ended. As PID 1 we get all the orphans too. */
void processes_reap(struct processes *table);

/* Signals a process's group. */
bool processes_signal(struct processes *table, int64_t id, int signal, struct error *err);

/* Starts `plan` in a new cgroup. */
struct process *process_start(struct processes *table, int64_t id, struct spawn *plan,
			      struct error *err);

/* Kills it and all that it started. */
void process_free(struct process *process);
DEFINE_SCOPED(process, process_free);
