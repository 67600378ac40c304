/*
 * VMs that are made ahead of time, in racks of one kind each. They have never run, so they use no
 * CPU and only the memory of their working set. One thread refills all racks. Any thread may call.
 */
#pragma once

#include "api/core/machine.h"

struct pool *pool_start(struct error *err);

/* Its racks must have been freed. */
void pool_stop(struct pool *pool);

/* Says how many vCPUs are at work, so that refilling can keep out of their way. */
void pool_note_load(struct pool *pool, unsigned busy_vcpus);

struct pool_level {
	unsigned size, ready;
};

/* Of all racks together. */
struct pool_level pool_level(struct pool *pool);

typedef struct machine *rack_maker(void *context, struct error *err);

/* Keeps `size` VMs from `make` ready. */
struct rack *rack_new(struct pool *pool, unsigned size, rack_maker *make, void *context);

/* Waits for a VM that is being made for it. */
void rack_free(struct rack *rack);

/* A paused VM that nobody has used, or NULL if none is ready. */
struct machine *rack_take(struct rack *rack);
