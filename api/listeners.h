/*
 * Where the daemon takes requests: its Unix socket and, if asked for, one place for remote clients.
 */
#pragma once

#include "api/options.h"
#include "api/v1/v1.h"

/* Checks --listen and the TLS files, as far as that can be done without listening. */
bool listeners_check(const struct daemon_options *options, struct error *err);

/* `options` and `v1` must outlive them. */
struct listeners *listeners_start(const struct daemon_options *options, struct v1 *v1,
				  struct error *err);

/* Since when no request has been in progress; NO_DEADLINE while one is. */
int64_t listeners_idle_since(const struct listeners *listeners);

/* Closes every connection, waits for the handlers, and removes the socket. */
void listeners_stop(struct listeners *listeners);
DEFINE_SCOPED(listeners, listeners_stop);
