#include "api/core/keys.h"

#include <sodium.h>
#include <string.h>

#include "api/core/ids.h"
#include "common/scope.h"

/* E2B's SDKs insist on this prefix and lowercase hexadecimal digits. */
#define SECRET_PREFIX "e2b_"
#define SECRET_BYTES 20

static const char *const role_names[ROLE_COUNT] = { "operator", "tenant", "dashboard" };

const char *role_name(enum role role)
{
	return role_names[role];
}

bool role_parse(const char *name, enum role *role, struct error *err)
{
	for (*role = 0; *role < ROLE_COUNT; (*role)++)
		if (streq(name, role_names[*role]))
			return true;
	return fail_as(err, ERROR_INVALID, "\"role\" must be tenant, dashboard or operator");
}

static bool fail_unknown(struct error *err)
{
	return fail_as(err, ERROR_UNAUTHORIZED, "the API key is unknown, or has been revoked");
}

/* A secret has 160 random bits, so a plain hash is enough, and timing a lookup teaches nothing. */
static bool look_up(const struct keys *keys, const char *secret, struct caller *caller,
		    struct error *err)
{
	char hash[CIPHER_HASH_CHARS + 1];

	cipher_hash(NULL, secret, strlen(secret), hash);

	scoped_json *rows =
		db_query(keys->db, "key_by_hash", json_pack("{ss}", "hash", hash), DB_QUICK, err);
	const json_t *key = json_array_get(rows, 0);
	const char *tenant = json_get_text(key, "tenant");

	if (!key)
		return rows && fail_unknown(err);
	snprintf(caller->actor, sizeof(caller->actor), "%s", json_get_text(key, "id"));
	caller->scope = tenant ? tenants_find(keys->tenants, tenant, err) : NULL;
	return (!tenant || caller->scope || fail_unknown(err)) &&
	       role_parse(json_get_text(key, "role"), &caller->role, err);
}

bool keys_identify(const struct keys *keys, const char *secret, struct caller *caller,
		   struct error *err)
{
	*caller = (struct caller){ .role = ROLE_OPERATOR, .actor = "owner" };
	if (secret && !look_up(keys, secret, caller, err))
		return false;
	if (caller->role == ROLE_DASHBOARD)
		return true;
	caller->tenant = caller->role == ROLE_TENANT
				 ? caller->scope
				 : tenants_find(keys->tenants, TENANT_OF_OWNER, err);
	return caller->tenant || fail_unknown(err);
}

json_t *keys_list(const struct keys *keys, struct error *err)
{
	return db_query(keys->db, "keys", NULL, DB_QUICK, err);
}

static bool check_new(const struct keys *keys, enum role role, const struct tenant *tenant,
		      const char *label, struct error *err)
{
	scoped_json *rows = db_query(keys->db, "count_keys", NULL, DB_QUICK, err);

	if (role == ROLE_TENANT && !tenant)
		return fail_as(err, ERROR_INVALID, "a tenant's key needs a \"tenant\"");
	if (role == ROLE_OPERATOR && tenant)
		return fail_as(err, ERROR_INVALID, "an operator's key has no \"tenant\"");
	if (strlen(label) > KEY_LABEL_BYTES_MAX)
		return fail_as(err, ERROR_INVALID, "\"label\" is longer than %d bytes",
			       KEY_LABEL_BYTES_MAX);
	return rows &&
	       (db_integer(json_array_get(rows, 0), "count") < KEYS_MAX ||
		fail_as(err, ERROR_CONFLICT, "there are %d keys already; revoke some", KEYS_MAX));
}

json_t *keys_create(const struct keys *keys, enum role role, const struct tenant *tenant,
		    const char *label, struct error *err)
{
	char id[KEY_ID_CHARS + 1] = "", hash[CIPHER_HASH_CHARS + 1];
	char secret[sizeof(SECRET_PREFIX) + 2 * SECRET_BYTES] = SECRET_PREFIX;
	uint8_t bytes[SECRET_BYTES];

	if (!check_new(keys, role, tenant, label, err))
		return NULL;
	id_fill(id, KEY_ID_CHARS);
	random_fill(bytes, sizeof(bytes));
	sodium_bin2hex(secret + strlen(SECRET_PREFIX), 2 * SECRET_BYTES + 1, bytes, sizeof(bytes));
	cipher_hash(NULL, secret, strlen(secret), hash);

	scoped_json *key =
		json_pack("{ss ss ss* ss sI}", "id", id, "role", role_name(role), "tenant",
			  tenant ? tenant->name : NULL, "label", label, "created_at", wall_ms());
	json_t *row = json_copy(key);

	json_object_set_new(row, "hash", json_string(hash));
	json_object_set_new(key, "secret", json_string(secret));
	return db_change(keys->db, "add_key", row, DB_DURABLE, err) ? take(key) : NULL;
}

json_t *keys_revoke(const struct keys *keys, const char *id, struct error *err)
{
	scoped_json *rows = db_query(keys->db, "remove_key", json_pack("{so}", "id", json_text(id)),
				     DB_DURABLE | DB_ESSENTIAL, err);

	if (rows && json_array_size(rows) == 0)
		fail_as(err, ERROR_NOT_FOUND, "there is no key with the id %.100s", id);
	return json_incref(json_array_get(rows, 0));
}
