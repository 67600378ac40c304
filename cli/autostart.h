/* Requests that bring a private daemon to life when they need one. */
#pragma once

#include "cli/accel.h"
#include "cli/rest.h"

/*
 * As rest_send(). Where the site is private, a daemon that is absent or exiting is started anew
 * with `accel`, and so is an idle one of an older build. The system's daemon is waited for
 * while it restarts. No change is ever asked for twice.
 *
 * ACCEL_KVM refuses an emulated daemon, whoever started it. It forks and calls setenv(), so no
 * other thread may be changing the environment.
 */
bool autostart_send(const struct site *site, enum accel accel, const struct rest_request *request,
		    struct rest_reply *reply, struct error *err);

/* As rest_send(), but for the wait while the system's daemon restarts. */
bool autostart_send_unstarted(const struct site *site, const struct rest_request *request,
			      struct rest_reply *reply, struct error *err);
