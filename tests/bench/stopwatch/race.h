/*
 * The clock. It starts once the host has come to rest. Any job may have these:
 *
 *	"daemon"	a socket. To be at rest, that daemon has a full pool, and no more VMs than
 *	"vms"		this many.
 *	"trials"	how many to time together, by so many "clients" at once. Then the clock goes
 *			on through their teardown. Without it there is one trial, and the clock
 *			stops at its answer.
 *	"counted"	also counts what the host does meanwhile (counters.h), which slows it
 *	"keep_answer"	puts the one trial's answer in the result
 */
#pragma once

#include "tests/bench/stopwatch/contender.h"

/* Returns "us", and any "counts" and "answer". */
json_t *race_run(const struct contender *contender, const json_t *job, struct error *err);
