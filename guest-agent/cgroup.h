/*
 * A cgroup for each command, under one that holds all commands to a little less than the machine.
 * So the agent always has memory, processes and CPU left to answer with.
 */
#pragma once

#include "common/io.h"

struct cgroup_usage {
	int64_t cpu_ms;
	int64_t peak_memory_bytes;
	bool out_of_memory;
};

/* Makes the parent of all commands' cgroups, and returns its folder. */
int cgroup_make_parent(struct error *err);

/*
 * Freezing waits a moment for all to stop. One that takes longer is deep in the kernel, and stops
 * before it runs another instruction of its own.
 */
bool cgroup_freeze_all(int parent_fd, bool frozen, struct error *err);

/* `parent_fd` must outlive it. */
struct cgroup *cgroup_new(int parent_fd, int64_t id, struct error *err);

/* Kills what is left in it. */
void cgroup_free(struct cgroup *cgroup);

/* Moves the calling process in. Safe after vfork(). Sets errno. */
bool cgroup_join(const struct cgroup *cgroup);

/* Kills every process in it. They are gone once cgroup_await_empty() succeeds. */
void cgroup_kill(const struct cgroup *cgroup);
bool cgroup_await_empty(const struct cgroup *cgroup, struct wait wait, struct error *err);

/* For one thread at a time. The first call costs the most. */
struct cgroup_usage cgroup_usage(struct cgroup *cgroup);
