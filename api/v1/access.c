#include "api/v1/access.h"

#include <string.h>

#include "api/core/books.h"

#define BEARER "Bearer "

const char *access_bearer(const struct exchange *exchange)
{
	const char *value = exchange_header(exchange, "Authorization");

	return value && strncasecmp(value, BEARER, strlen(BEARER)) == 0 ? value + strlen(BEARER)
									: NULL;
}

static bool find_secret(const struct exchange *exchange, const char **secret, struct error *err)
{
	const char *authorization = exchange_header(exchange, "Authorization");

	*secret = access_bearer(exchange) ?: exchange_header(exchange, "X-API-Key");
	return *secret || (exchange->is_from_owner && !authorization) ||
	       fail_as(err, ERROR_UNAUTHORIZED,
		       "an API key is needed, as `Authorization: Bearer KEY`; `mayfly key create` "
		       "makes one");
}

bool access_enter(struct exchange *exchange, const struct caller *caller, struct error *err)
{
	if (caller->scope && !tenant_begin_request(caller->scope, LANE_KEY, err))
		return false;

	struct tenant *payer =
		caller->scope ? caller->scope
			      : tenants_find(core_of(exchange)->tenants, TENANT_OF_OWNER, err);

	exchange->budget = (struct byte_budget){ &payer->held_bytes, TENANT_HELD_BYTES_MAX };
	exchange->visitor = memcpy(NEW(struct caller), caller, sizeof(*caller));
	exchange->actor = caller_of(exchange)->actor;
	exchange->tenant = caller->scope ? caller->scope->name : NULL;
	return true;
}

/* A session that could make a key or take a backup would outlast its own end. */
static bool check_proof(const struct caller *caller, const struct route *route, struct error *err)
{
	if (caller->proof == PROOF_TICKET && !(route && (route->access & TAKES_TICKETS)))
		return fail_as(err, ERROR_UNAUTHORIZED, "a ticket is only for POST /v1/session");
	if (caller->proof == PROOF_SESSION && route && route->access == FOR_OPERATORS)
		return fail_as(err, ERROR_DENIED, "a session may not %s %s; use an operator's key",
			       route->method, route->pattern);
	return true;
}

bool access_admit(struct exchange *exchange, const struct route *route, struct error *err)
{
	struct caller caller;
	const char *secret;

	if (route && route->access == FOR_ANYBODY)
		return exchange_check_no_body(exchange, err);
	if (!find_secret(exchange, &secret, err) ||
	    !keys_identify(&core_of(exchange)->keys, secret, &caller, err) ||
	    !check_proof(&caller, route, err) || !access_enter(exchange, &caller, err))
		return false;
	if (!route || (route->access & BIT(caller_of(exchange)->role)))
		return true;

	scoped_heap char *attempt = xasprintf("%s %s", route->method, route->pattern);

	access_audit(exchange, caller_of(exchange)->scope, AUDIT_DENIED, attempt);
	return fail_as(err, ERROR_DENIED, "a key with the role \"%s\" may not %s",
		       role_name(caller_of(exchange)->role), attempt);
}

bool access_still_holds(const struct exchange *exchange)
{
	struct caller caller;
	struct error ignored;
	const char *secret;

	return find_secret(exchange, &secret, &ignored) &&
	       keys_identify(&core_of(exchange)->keys, secret, &caller, &ignored);
}

void access_leave(struct exchange *exchange)
{
	scoped_heap struct caller *caller = exchange->visitor;

	if (caller && caller->scope)
		tenant_end_request(caller->scope, LANE_KEY);
}

struct tenant *access_tenant(const struct exchange *exchange, const char *name, struct error *err)
{
	struct tenant *tenant = tenants_find(core_of(exchange)->tenants, name, err);

	if (tenant && caller_sees(caller_of(exchange), tenant))
		return tenant;
	fail_as(err, ERROR_NOT_FOUND, "there is no tenant \"%.100s\"", name);
	return NULL;
}

void access_audit(const struct exchange *exchange, const struct tenant *tenant, const char *action,
		  const char *target)
{
	books_audit(core_of(exchange)->db, caller_of(exchange), tenant ? tenant->name : NULL,
		    action, target);
}
