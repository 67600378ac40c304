/* Starting a peer at the least cost: no shell, no search, and no copy of our address space. */
#pragma once

#include "tests/bench/stopwatch/contender.h"

/*
 * Starts the job's "argv", with its "env", in `folder`. `output` gets stdout and stderr. It dies
 * with the thread that started it, so no VM outlives an interrupted benchmark.
 */
bool spawn_start(struct trial *trial, const char *folder, int output, struct error *err);

/* Kills it, if it is there, and waits until it is gone. */
void spawn_reap(struct trial *trial);
