/* A kept run's events: from the beginning, and then as they happen. For one thread. */
#pragma once

#include "api/core/core.h"

/*
 * ERROR_CONFLICT for a run that was not kept. Waiting ends, with a cancelled exit, if the peer of
 * `client_fd` hangs up; the run itself goes on.
 */
struct replay *replay_open(struct core *core, const struct tenant *tenant, const char *id,
			   int client_fd, struct error *err);
void replay_free(struct replay *replay);
DEFINE_SCOPED(replay, replay_free);

/* As it was when the replay was opened, or has been since the exit. */
const struct run_record *replay_record(const struct replay *replay);

/* From now on passes over these types of frame, a set of bits, at little cost. */
void replay_skip(struct replay *replay, uint64_t types);

/* As run_next(), without STARTED. Output that has been damaged ends in a failed exit. */
struct run_event replay_next(struct replay *replay);
