/* The outer end of the emulated host: gives init its job, and stands in for the program. */
#pragma once

#include "emulated-host/relay/options.h"

#define RELAY_FAILED 125

/*
 * Boots the host and runs the program to its end. Signals that `signal_fd` reports go to the
 * program. Returns its exit status, or RELAY_FAILED after logging why.
 */
int relay_run(const struct relay_options *options, int signal_fd);
