/*
 * Clones of the usual size, made ahead of time. They have never run, so they use no CPU and only
 * the memory of their working set. Any thread may call.
 */
#pragma once

#include "api/core/snapshots.h"

/* Keeps `size` ready, from a thread of its own. `snapshots` must outlive it. */
struct pool *pool_start(struct snapshots *snapshots, unsigned size, struct error *err);
void pool_stop(struct pool *pool);

/* A paused VM that nobody has used: from the pool if it has one of this size, or else a new one. */
struct machine *pool_take(struct pool *pool, struct clone_order *order, struct error *err);

/* Says how many vCPUs are at work, so that refilling can keep out of their way. */
void pool_note_load(struct pool *pool, unsigned busy_vcpus);

unsigned pool_ready(struct pool *pool);
