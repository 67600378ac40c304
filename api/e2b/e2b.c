#include "api/e2b/e2b.h"

#include <string.h>

#include "api/e2b/address.h"
#include "api/e2b/contents.h"
#include "api/e2b/control/handlers.h"
#include "api/e2b/envd/envd.h"
#include "api/e2b/errors.h"
#include "api/e2b/interpreter.h"
#include "api/e2b/ports.h"
#include "api/e2b/visit.h"
#include "api/v1/access.h"

#define ADVICE "docs/e2b.md lists what Mayfly serves of E2B's API"

/*
 * Even the daemon's owner shows a key, so that a client is the same on every listener. A session
 * will not do: the tokens of sandboxes and volumes that are told here would outlast it.
 */
static bool admit_by_key(struct exchange *exchange, const struct route *route, struct error *err)
{
	exchange->is_from_owner = false;
	return access_admit(exchange, route, err) &&
	       (caller_of(exchange)->proof == PROOF_KEY ||
		fail_as(err, ERROR_DENIED, "a session is only for /v1; use an API key"));
}

static const struct route *const control_tables[] = { e2b_sandbox_routes, e2b_snapshot_routes,
						      e2b_volume_routes, e2b_unsupported_routes,
						      NULL };
static const struct route *const contents_tables[] = { contents_routes, NULL };
static const struct route *const port_tables[] = { e2b_port_routes, NULL };
static const struct route *const envd_tables[] = { envd_routes, NULL };
static const struct route *const interpreter_tables[] = { e2b_interpreter_routes, NULL };

static const struct service control = { control_tables, ADVICE, admit_by_key, access_leave,
					e2b_reply_error };
static const struct service envd = { envd_tables, ADVICE, visit_admit, visit_leave,
				     envd_reply_error };
static const struct service interpreter = { interpreter_tables, ADVICE, visit_admit, visit_leave,
					    visit_reply_error };
static const struct service contents = { contents_tables, ADVICE, contents_admit, access_leave,
					 e2b_reply_error };
static const struct service ports = { port_tables, ADVICE, visit_admit, visit_leave,
				      e2b_port_reply_error };

/* For a request that names no sandbox, by the first segments of its path. */
static const struct {
	const char *start;
	const struct service *service;
} by_path[] = {
	{ "/sandboxes", &control },    { "/v2/sandboxes", &control },
	{ "/snapshots", &control },    { "/templates", &control },
	{ "/v2/templates", &control }, { "/v3/templates", &control },
	{ "/volumes", &control },      { "/secrets", &control },
	{ "/files", &envd },	       { "/volumecontent", &contents },
};

const struct service *e2b_service(const struct exchange *exchange)
{
	struct address address;

	if (address_of(exchange, &address))
		return address.port == E2B_INTERPRETER_PORT ? &interpreter
		       : address.port == E2B_ENVD_PORT	    ? &envd
							    : &ports;
	for (size_t i = 0; i < ARRAY_LEN(by_path); i++)
		if (starts_with(exchange->path, by_path[i].start) &&
		    strchr("/", exchange->path[strlen(by_path[i].start)]))
			return by_path[i].service;
	return NULL;
}
