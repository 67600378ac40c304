/*
 * Takes the host's connections and serves each on a thread. One thread that has finished stays to
 * take the next connection itself, so a clone's first operation does not wait for a thread to
 * start.
 */
#pragma once

#include "guest-agent/operation.h"

/* Listens at once. `agent` need be ready only by the first reception_accept(). */
struct reception *reception_new(struct agent *agent, struct error *err);

/* Becomes readable when a connection waits and no thread does. Call reception_accept() then. */
int reception_fd(const struct reception *reception);
void reception_accept(struct reception *reception);
