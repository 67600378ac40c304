/* Waiting for quiet, so that nobody's teardown or refill is on the next contender's clock. */
#pragma once

#include "common/json.h"

/* Until the job's "daemon", if it has one, has a full pool and no more than "vms" in use. */
bool rest_await_daemon(const json_t *job, struct error *err);

/* Until nothing else has wanted a CPU for a moment. On a busy host it soon gives up. */
void rest_await_host(void);
