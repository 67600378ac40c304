/* Dashboards that watch the daemon while something else is timed. */
#pragma once

#include "common/json.h"

/*
 * Each of the job's "clients" gets "path" from the "daemon" once a second, with its "key" and
 * If-None-Match, on a connection that it keeps. They are spread over the second. Sends
 * FRAME_STARTED on `sock` when all have had an answer, and goes on until the end of its input.
 *
 * With "dummy", the path of a socket, they poll a dummy (dummy.h) there instead.
 *
 * Returns "polls", how many of them were "unchanged", and the "ms" that they took, all from then
 * on.
 */
json_t *pollers_run(const json_t *job, int sock, struct error *err);
