/*
 * What a VM is taken through, in the same way under every VMM. A step is one of these:
 *
 *	{"method", "path", "body"}	a call of Firecracker's API
 *	{"await": true}			pings, until a booting guest's agent answers
 *	{"agent": REQUEST}		an operation that starts a program (agent_protocol.h). Like
 *a clone's first request, it brings entropy and the time.
 *
 * The program is sent "stdin_bytes" of zeros. Its ENDED is as "expected", and it has printed any
 * "stdout" or "stdout_bytes" that the step has. The start of its output is the trial's answer.
 */
#pragma once

#include "api/core/template.h"
#include "tests/bench/stopwatch/contender.h"

struct guest {
	/* A new stream to the agent. ERROR_CLOSED, now or later, if that does not listen yet. */
	int (*connect)(struct trial *trial, struct error *err);

	/* NULL if its VMM has no API. */
	bool (*call)(struct trial *trial, const json_t *step, struct error *err);
};

/* Takes the steps in the job's array `key`, if it has one. */
bool steps_take(const struct guest *guest, struct trial *trial, const char *key, struct error *err);
