/*
 * For a daemon that pauses its sandboxes on exit, and has runs to wait for first. Whoever stops it
 * may lose patience and kill it, and by then the sandboxes must be on disk.
 */
#pragma once

#include "api/core/core.h"

/*
 * Pauses those that run, for the next daemon to resume. Nobody can extend them during the wait, so
 * each keeps the time that it has left. `core` must be closed.
 */
void shelter_sandboxes(struct core *core);
