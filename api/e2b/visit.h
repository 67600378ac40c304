/*
 * A request of the data plane. It shows a token of its sandbox, never an API key, and counts
 * against the quotas of that sandbox's tenant.
 */
#pragma once

#include "api/http/router.h"
#include "api/inside/guest.h"

/* For a route's `access`: what will do besides X-Access-Token. */
#define BY_TRAFFIC_TOKEN BIT(0)
#define BY_SIGNATURE BIT(1) /* a signed URL, which need not name its sandbox */

/*
 * The traffic token, or nothing if the ports are public. Here X-Access-Token is the server's own.
 */
#define ONLY_TO_PORTS BIT(2)

/* The hooks of a service. */
bool visit_admit(struct exchange *exchange, const struct route *route, struct error *err);
void visit_leave(struct exchange *exchange);

/*
 * A sandbox that is gone or paused is E2B's 502. Any other failure has Connect's form if the path
 * is a method's, such as /process.Process/List, and else a numeric code.
 */
bool visit_reply_error(struct exchange *exchange, const struct error *err);

/* For the handlers. The sandbox exists, but may be paused. */
struct guest visit_guest(struct exchange *exchange);

/* Notes what the token's holder has done to one of the sandbox's commands or contexts. */
void visit_audit(struct exchange *exchange, const char *action, const char *command);

/*
 * Whether a call failed because its sandbox no longer runs. A reply that has begun should then
 * break off, which makes the client ask /health.
 */
bool visit_is_over(const struct guest *guest, const struct error *err);
