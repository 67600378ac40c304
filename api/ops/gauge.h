/*
 * What one VM uses. Nothing here waits for its VMM, or disturbs its guest: a sample is asked for in
 * one call and taken in a later one, and there is never more than one question out. An idle VM is
 * left alone. Its user does the locking.
 */
#pragma once

#include "api/core/machine.h"

struct vm_use {
	uint64_t cpu_ms, cpu_percent, memory_bytes;
	uint64_t disk_used_bytes, disk_read_bytes, disk_written_bytes;
	uint64_t net_received_bytes, net_sent_bytes;
};

struct gauge {
	bool has_use;
	struct vm_use use; /* as it is shown; creeping is left out until it adds up */
	struct buf console;
	bool is_wanted; /* for the next sample, even if the VM is idle */

	struct cpu_reading cpu; /* the latest of the ledger's */
	uint64_t cpu_percent;
	int64_t sampled_at, sampled_cpu_ms;
	int64_t work_ms; /* of CPU since then */
	int64_t expects_work_until;
	int sock; /* on which the VMM will answer, or -1 */
	int64_t asked_at;
};

/* For a VM that has only now begun. */
struct gauge gauge_new(void);
void gauge_release(struct gauge *gauge);

/* For a guest that has been asked for something, however little CPU that takes. */
void gauge_expect_work(struct gauge *gauge, int64_t now);

/* Whether to call gauge_sample() now, given the ledger's latest reading. */
bool gauge_is_due(struct gauge *gauge, struct cpu_reading cpu, int64_t now, bool is_watched);

/* Whether it has asked lately, and so is due again at once. */
bool gauge_awaits_answer(const struct gauge *gauge, int64_t now);

/* True if `use` has changed. */
bool gauge_sample(struct gauge *gauge, const struct machine *machine);

json_t *vm_use_to_json(const struct vm_use *use);
