/*
 * Ctrl-C, SIGTERM and SIGHUP, on their way to a task. One that the caller ignores, as nohup does,
 * stays ignored.
 */
#pragma once

#include "cli/rest.h"

/* From now on each ends the process with 128 + its number, which cancels a run that waits. */
void interrupt_exits(void);

/*
 * From now on the first shuts down the stream of the upgraded `reply`. Given a `site`, it is sent
 * to the task there before that, which has two seconds to end, or until another Ctrl-C. Call this
 * before starting any other thread. What it returns lasts as long as the process.
 */
struct interrupt *interrupt_watch(const struct site *site, const struct rest_reply *reply,
				  struct error *err);

/* The signal that came, or 0. */
int interrupt_signal(const struct interrupt *interrupt);
