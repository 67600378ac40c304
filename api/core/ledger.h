/*
 * Meters each run on the host's own clocks, and books its use and its end. A thread holds tenants
 * to their CPU budgets and sweeps out what has expired. Any thread may call.
 */
#pragma once

#include "api/core/keys.h"
#include "api/core/records.h"
#include "api/core/sandbox.h"

#define IDLE_CPU_PERCENT 2 /* of a core; a VM that uses no more is idle */

/* Finished runs are remembered for `keep_ms`. What it is given must outlive it. */
struct ledger *ledger_start(const struct records *records, struct sandboxes *sandboxes,
			    int64_t keep_ms, struct error *err);

/* Every meter must have been closed. */
void ledger_stop(struct ledger *ledger);

/* Records that a run begins. If that cannot be done, the run must not. */
struct meter *ledger_open_meter(struct ledger *ledger, const struct caller *caller,
				struct sandbox *sandbox, struct error *err);

/* For another VM of a sandbox that has begun. */
struct meter *ledger_resume_meter(struct ledger *ledger, struct sandbox *sandbox);

/*
 * Books the rest, while the VM is still its sandbox's, and records the `result` unless that is
 * NULL. `output_bytes` is negative unless it was kept. What the database cannot take now is tried
 * again until it can.
 */
void meter_close(struct meter *meter, const struct run_result *result, int64_t output_bytes);

bool ledger_find(struct ledger *ledger, const struct tenant *tenant, const char *id,
		 struct run_record *record, struct error *err);

/* ERROR_UNAVAILABLE while bookings wait for a database that does not take them. */
bool ledger_can_write(const struct ledger *ledger, struct error *err);
