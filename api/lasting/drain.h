/*
 * Empties the host: no VM is started, runs end by themselves, and sandboxes are paused or waited
 * for. It is not stored, so the next daemon takes work again. Any thread may call.
 */
#pragma once

#include "api/core/core.h"

struct drain *drain_new(struct core *core);

/* Waits for the pauses and resumes that are under way. */
void drain_free(struct drain *drain);

/* Begins it, or changes what it does with sandboxes. */
bool drain_begin(struct drain *drain, bool pauses, struct error *err);

/* Takes work again, and goes on to resume the sandboxes that it paused. */
void drain_undo(struct drain *drain);

bool drain_is_on(struct drain *drain);

/* A new object, as the API has it. */
json_t *drain_report(struct drain *drain);
