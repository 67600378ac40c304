/* The system calls that each kind of thread may make once the VM is built. */
#pragma once

#include <signal.h>

#include "common/util.h"

/* Gets a vCPU out of the guest. No other signal may be sent. */
#define JAIL_KICK_SIGNAL SIGUSR1

enum jail_thread {
	JAIL_DEVICE_THREAD,
	JAIL_VCPU_THREAD,
	JAIL_DESCRIBED_THREAD, /* the device thread of a VM that its owner described */
	JAIL_THREAD_COUNT,
};

/* Holds if the bits of argument `index` that are in `mask` equal `value`. */
struct jail_condition {
	unsigned index;
	uint32_t mask; /* 0 if there is no condition */
	uint32_t value;
};

/* A call is allowed if any one rule for it has all of its conditions met. */
struct jail_rule {
	int call;
	const char *reason;
	struct jail_condition only_if[2];
};

struct jail_rules {
	const char *thread_name;
	const struct jail_rule *rule; /* up to one without a reason */
	const struct jail_rule *more; /* the same, or NULL */
};

extern const struct jail_rules jail_rules[JAIL_THREAD_COUNT];
