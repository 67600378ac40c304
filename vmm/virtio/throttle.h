/*
 * A device's rate limit: one bucket of bytes and one of operations. Work is paid for afterwards
 * (common/bucket.h), so a guest can be one request ahead of its limit.
 */
#pragma once

#include "common/bucket.h"
#include "common/loop.h"
#include "common/vmm_description.h"

struct meter {
	struct vmm_bucket setting;
	uint64_t burst_left;
	struct bucket bucket;
};

struct throttle {
	bool is_waiting; /* the device takes no more work, until its bell is rung */
	struct meter bytes, operations;
	struct watch timer;
	int bell_fd;
};

/* One that limits nothing, and holds no descriptor. */
struct throttle throttle_open(void);

/*
 * A bucket whose setting is new starts full. The first call makes a timer, which the jail forbids.
 */
bool throttle_set(struct throttle *throttle, const struct vmm_limit *limit, struct loop *loop,
		  int bell_fd, struct error *err);

/* For one operation. */
void throttle_charge(struct throttle *throttle, uint32_t bytes);

void throttle_release(struct throttle *throttle, struct loop *loop);
