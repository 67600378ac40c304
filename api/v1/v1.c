/* The table of routes, and the two that are about the daemon itself. */
#include "api/v1/v1.h"

#include <sys/eventfd.h>

#include "api/dashboard/sessions.h"
#include "api/ops/routes.h"
#include "api/v1/access.h"
#include "api/v1/accounts.h"
#include "api/v1/fields.h"
#include "api/v1/inside/routes.h"
#include "api/v1/reports.h"
#include "api/v1/run_post.h"
#include "api/v1/runs.h"
#include "api/v1/sandboxes.h"
#include "api/v1/templates.h"
#include "api/v1/vault/routes.h"
#include "api/v1/workspaces.h"

extern const char openapi_start[], openapi_end[];

static bool shut_down(struct exchange *exchange, struct error *err)
{
	const struct v1 *v1 = exchange->context;
	scoped_json *body = fields_of_body(exchange, FIELDS("force"), err);
	bool force = false;

	if (!body || !field_flag(body, "force", &force, err))
		return false;
	access_audit(exchange, NULL, "daemon.shutdown", force ? "force" : "drain");
	core_close(v1->core, force);
	eventfd_write(v1->shutdown_fd, 1);
	return reply_json(exchange, 202, json_object());
}

static bool get_openapi(struct exchange *exchange, struct error *err)
{
	(void)err;
	return reply_static(exchange, "application/yaml", openapi_start,
			    (uintptr_t)openapi_end - (uintptr_t)openapi_start);
}

static const struct route own_routes[] = {
	{ "POST", "/v1/runs", run_post_handle, run_post_take_piece, .access = FOR_RUNNERS },
	{ "GET", "/v1/runs/{id}", runs_get, .access = FOR_RUNNERS },
	{ "DELETE", "/v1/runs/{id}", runs_delete, .access = FOR_RUNNERS },
	{ "POST", "/v1/runs/{id}/signal", runs_signal, .access = FOR_RUNNERS },
	{ "GET", "/v1/runs/{id}/files/{path}", runs_download, .access = FOR_RUNNERS },

	{ "GET", "/v1/status", reports_status, .access = FOR_ALL_ROLES },
	{ "GET", "/v1/usage", reports_usage, .access = FOR_ALL_ROLES },
	{ "GET", "/v1/audit", reports_audit, .access = FOR_ALL_ROLES },

	{ "GET", "/v1/tenants", accounts_list_tenants, .access = FOR_ALL_ROLES },
	{ "POST", "/v1/tenants", accounts_create_tenant, .access = FOR_OPERATORS },
	{ "GET", "/v1/tenants/{name}", accounts_get_tenant, .access = FOR_ALL_ROLES },
	{ "PATCH", "/v1/tenants/{name}", accounts_update_tenant, .access = FOR_OPERATORS },
	{ "DELETE", "/v1/tenants/{name}", accounts_delete_tenant, .access = FOR_OPERATORS },
	{ "GET", "/v1/keys", accounts_list_keys, .access = FOR_OPERATORS },
	{ "POST", "/v1/keys", accounts_create_key, .access = FOR_OPERATORS },
	{ "DELETE", "/v1/keys/{id}", accounts_revoke_key, .access = FOR_OPERATORS },

	{ "POST", "/v1/shutdown", shut_down, .access = FOR_OPERATORS },
	{ "GET", "/v1/openapi.yaml", get_openapi, .access = FOR_ALL_ROLES },
	{ 0 },
};

const struct route *const v1_routes[] = { own_routes,	 workspace_routes, sandbox_routes,
					  inside_routes, vault_routes,	   template_routes,
					  ops_routes,	 session_routes,   NULL };
