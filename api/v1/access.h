/* Who a request is from, and whether they may. */
#pragma once

#include <limits.h>

#include "api/v1/v1.h"

/* For a route's `access`. */
#define FOR_OPERATORS BIT(ROLE_OPERATOR)
#define FOR_RUNNERS (BIT(ROLE_OPERATOR) | BIT(ROLE_TENANT))
#define FOR_ALL_ROLES (FOR_RUNNERS | BIT(ROLE_DASHBOARD))
#define TAKES_TICKETS BIT(ROLE_COUNT + 1)
#define FOR_ANYBODY UINT_MAX /* and so the handler has no caller */

/* The server's gate. `route` is NULL if there is none, which only a known caller gets to learn. */
bool access_admit(struct exchange *exchange, const struct route *route, struct error *err);
void access_leave(struct exchange *exchange);

/* For another gate: what follows "Authorization: Bearer", or NULL; and a caller that it knows. */
const char *access_bearer(const struct exchange *exchange);
bool access_enter(struct exchange *exchange, const struct caller *caller, struct error *err);

/* For the handlers of requests that have been admitted. */

static inline struct core *core_of(const struct exchange *exchange)
{
	return ((const struct v1 *)exchange->context)->core;
}

static inline const struct caller *caller_of(const struct exchange *exchange)
{
	return exchange->visitor;
}

/* For a reply that lasts: whether its key is still in force. */
bool access_still_holds(const struct exchange *exchange);

/* One that the caller cannot see is not found, in the same words as one that does not exist. */
struct tenant *access_tenant(const struct exchange *exchange, const char *name, struct error *err);

/* Notes what the caller has done. `tenant` may be NULL. */
void access_audit(const struct exchange *exchange, const struct tenant *tenant, const char *action,
		  const char *target);
