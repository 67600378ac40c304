/* Starts a private daemon in the background, cut loose from the command that wants it. */
#pragma once

#include "cli/accel.h"
#include "cli/site.h"
#include "common/clock.h"

/* An emulated host on a busy machine needs a good part of this. */
#define DETACH_TIMEOUT MINUTES(3)

/*
 * Runs `mayfly serve` for a home that exists and is not served, and waits until it listens. If it
 * exits instead, shows the end of its log. Call it before the process has threads.
 */
bool detach_daemon(const struct site *site, enum accel accel, struct error *err);

/*
 * For a new process: leaves the terminal, other descriptors, directory and signal settings behind.
 */
bool detach_self(int input_fd, int log_fd, struct error *err);
