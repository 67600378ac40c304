/*
 * One mayfly-gateway (common/gateway_protocol.h), as the daemon sees it. It is not trusted, so only
 * the probe ever waits for one. One thread at a time may call.
 */
#pragma once

#include "api/network/lookout.h"
#include "api/network/refusals.h"
#include "common/scope.h"

/* Or -1. It is run by descriptor, so that an upgrade on disk does not change it under a daemon. */
int gateway_open_program(void);

/* Fails, with the program's own reason, if this host cannot run one. */
bool gateway_probe(int program, struct error *err);

/* It gets a copy of `wire`. `lookout` is given `token` whenever gateway_attend() has work. */
struct gateway *gateway_start(int program, struct lookout *lookout, uint64_t token, int wire,
			      struct error *err);

/* Kills it, and returns without waiting for that. */
void gateway_free(struct gateway *gateway);
DEFINE_SCOPED(gateway, gateway_free);

/* The same, but it has GATEWAY_DRAIN_MS to deliver what it holds. Shut the wire down first. */
void gateway_dismiss(struct gateway *gateway);

/* Takes `orders`, to be sent by gateway_attend(). */
void gateway_order(struct gateway *gateway, json_t *orders);

/* Whether it has said that its latest orders are in force. */
bool gateway_has_obeyed(const struct gateway *gateway);

/*
 * Sends what it will take, and hears what it had said by now, up to about `bytes_max`. After a
 * failure it is of no more use.
 */
bool gateway_attend(struct gateway *gateway, size_t bytes_max, struct refusals *refusals,
		    struct error *err);
