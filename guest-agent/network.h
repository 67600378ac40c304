/* The guest's interfaces: lo, and eth0 as common/guest_net.h describes it. */
#pragma once

#include "common/error.h"

/*
 * Sets both up for good, whether or not there is a link, so that a clone has nothing left to do.
 * While the link is down nothing routes to eth0, and no frame is ever sent but a program's.
 * A guest of another VMM may have no eth0, and gets lo alone.
 */
bool network_start(struct error *err);

/*
 * Waits until the kernel has routes through eth0, or has none. It gives up after a short while,
 * and at once if a task has taken eth0 down: programs can run either way.
 */
void network_await_link(bool is_up);
