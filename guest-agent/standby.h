/*
 * An interpreter that is started before the snapshot, and becomes the task of a clone's first run
 * where nothing could tell it from a fresh one. Its own side is in standby/.
 */
#pragma once

#include "guest-agent/operation.h"
#include "guest-agent/spawn.h"

struct task;

/* The operation. It replaces any standby from before. */
bool standby_start(struct operation *op, struct error *err);

/* Kills the agent's standby, if it has one. */
void standby_dismiss(struct agent *agent);

/*
 * Offers the agent's standby, if it has one, the task that `plan` would start for `op`. That has no
 * terminal, and of its `stdio` only the input. If the standby accepts, `task` has its process and
 * outputs. If not, it is dismissed: any task may change what a start would read.
 */
bool standby_offer(const struct operation *op, int64_t number, const struct spawn *plan,
		   struct task *task);
