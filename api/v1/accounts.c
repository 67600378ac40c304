#include "api/v1/accounts.h"

#include "api/core/books.h"
#include "api/v1/access.h"
#include "api/v1/fields.h"
#include "api/v1/times.h"

static void set_used(json_t *used, enum quota quota, uint64_t amount)
{
	json_object_set_new(used, quota_name(quota), json_integer((json_int_t)amount));
}

static json_t *tenant_to_json(const struct tenant *tenant)
{
	struct quotas quotas = tenant_quotas(tenant);
	json_t *used = json_object();

	for (enum quota i = 0; i < QUOTAS_AT_ONCE; i++)
		set_used(used, i, tenant->at_once[i]);
	set_used(used, QUOTA_STORED_MIB, ALIGN_UP(tenant->stored_bytes, MiB(1)) / MiB(1));
	set_used(used, QUOTA_CPU_BUDGET_S, (uint64_t)tenant->cpu_ms_this_month / 1000);
	return json_pack("{ss so so so}", "name", tenant->name, "created_at",
			 time_to_json(tenant->created_wall_ms), "quotas", quotas_to_json(&quotas),
			 "used", used);
}

bool accounts_list_tenants(struct exchange *exchange, struct error *err)
{
	scoped_heap struct tenant **tenants = tenants_list(core_of(exchange)->tenants);
	json_t *list = json_array();

	(void)err;
	for (struct tenant **tenant = tenants; *tenant; tenant++)
		if (caller_sees(caller_of(exchange), *tenant))
			json_array_append_new(list, tenant_to_json(*tenant));
	return reply_json(exchange, 200, json_pack("{so}", "tenants", list));
}

bool accounts_create_tenant(struct exchange *exchange, struct error *err)
{
	scoped_json *body = fields_of_body(exchange, FIELDS("name", "quotas"), err);
	const char *name = "";

	if (!body || !field_text(body, "name", &name, err))
		return false;

	const struct tenant *tenant = tenants_create(core_of(exchange)->tenants, name,
						     json_object_get(body, "quotas"), err);

	if (!tenant)
		return false;
	access_audit(exchange, tenant, "tenant.create", name);
	return reply_json(exchange, 201, tenant_to_json(tenant));
}

bool accounts_get_tenant(struct exchange *exchange, struct error *err)
{
	const struct tenant *tenant = access_tenant(exchange, exchange->params[0], err);

	return tenant && reply_json(exchange, 200, tenant_to_json(tenant));
}

bool accounts_update_tenant(struct exchange *exchange, struct error *err)
{
	struct tenant *tenant = access_tenant(exchange, exchange->params[0], err);
	scoped_json *body = tenant ? fields_of_body(exchange, FIELDS("quotas"), err) : NULL;

	if (!body ||
	    !core_set_quotas(core_of(exchange), tenant, json_object_get(body, "quotas"), err))
		return false;
	access_audit(exchange, tenant, "tenant.update", tenant->name);
	return reply_json(exchange, 200, tenant_to_json(tenant));
}

bool accounts_delete_tenant(struct exchange *exchange, struct error *err)
{
	struct tenant *tenant = access_tenant(exchange, exchange->params[0], err);
	bool deleted = tenant && core_delete_tenant(core_of(exchange), tenant, err);

	if (tenant && tenant->deleted)
		access_audit(exchange, tenant, "tenant.delete", tenant->name);
	return deleted && reply_json(exchange, 200, json_object());
}

bool accounts_list_keys(struct exchange *exchange, struct error *err)
{
	json_t *keys = keys_list(&core_of(exchange)->keys, err), *key;
	size_t i;

	json_array_foreach(keys, i, key)
		time_rewrite(key, "created_at");
	return keys && reply_json(exchange, 200, json_pack("{so}", "keys", keys));
}

bool accounts_create_key(struct exchange *exchange, struct error *err)
{
	scoped_json *body = fields_of_body(exchange, FIELDS("role", "tenant", "label"), err);
	const char *role_text = role_name(ROLE_TENANT), *name = NULL, *label = "";
	enum role role;

	if (!body || !field_text(body, "role", &role_text, err) ||
	    !role_parse(role_text, &role, err) || !field_text(body, "tenant", &name, err) ||
	    !field_text(body, "label", &label, err))
		return false;

	const struct tenant *tenant = name ? access_tenant(exchange, name, err) : NULL;
	json_t *key = name && !tenant
			      ? NULL
			      : keys_create(&core_of(exchange)->keys, role, tenant, label, err);

	if (!key)
		return false;
	access_audit(exchange, tenant, "key.create", json_get_text(key, "id"));
	time_rewrite(key, "created_at");
	return reply_json(exchange, 201, key);
}

bool accounts_revoke_key(struct exchange *exchange, struct error *err)
{
	const struct core *core = core_of(exchange);
	scoped_json *key = keys_revoke(&core->keys, exchange->params[0], err);

	if (!key)
		return false;
	books_audit(core->db, caller_of(exchange), json_get_text(key, "tenant"), "key.revoke",
		    exchange->params[0]);
	return reply_json(exchange, 200, json_object());
}
