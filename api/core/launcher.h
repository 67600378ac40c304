/* The daemon's side of mayfly-launcher. Any thread may call. */
#pragma once

#include "common/error.h"
#include "common/vmm_protocol.h"

struct launcher *launcher_start(struct error *err);
void launcher_stop(struct launcher *launcher);

/* Starts a VMM on `listener`, and returns its pidfd. A launcher that has died is replaced. */
int launcher_launch(struct launcher *launcher, const struct vm_size *size, int listener,
		    struct error *err);
