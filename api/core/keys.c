#include "api/core/keys.h"

#include <sodium.h>
#include <string.h>

#include "api/core/ids.h"
#include "api/core/regulars.h"
#include "common/scope.h"

/* E2B's SDKs insist on this prefix and lowercase hexadecimal digits. */
#define SECRET_PREFIX "e2b_"
#define SESSION_PREFIX "mfs_"
#define SECRET_BYTES 20

#define OWNER "owner"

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

static bool fail_over(struct error *err)
{
	return fail_as(err, ERROR_UNAUTHORIZED,
		       "the session has ended, or its link is old or has been used; `mayfly "
		       "dashboard` begins another");
}

static json_t *new_secret(const char *prefix, char hash[CIPHER_HASH_CHARS + 1])
{
	uint8_t bytes[SECRET_BYTES];
	char digits[2 * SECRET_BYTES + 1];

	random_fill(bytes, sizeof(bytes));

	json_t *secret = json_sprintf("%s%s", prefix,
				      sodium_bin2hex(digits, sizeof(digits), bytes, sizeof(bytes)));

	cipher_hash(NULL, json_string_value(secret), json_string_length(secret), hash);
	return secret;
}

static bool look_up(const struct keys *keys, bool is_key, struct regular *found, struct error *err)
{
	struct caller *caller = &found->caller;
	scoped_json *rows = db_query(keys->db, is_key ? "key_by_hash" : "session_by_hash",
				     json_pack("{ss sI}", "hash", caller->hash, "now", wall_ms()),
				     DB_QUICK, err);
	const json_t *key = json_array_get(rows, 0);
	const char *tenant = json_get_text(key, "tenant");

	if (!key)
		return rows && (is_key ? fail_unknown(err) : fail_over(err));
	found->expires_wall_ms = is_key ? NO_DEADLINE : db_integer(key, "expires_at");
	if (!is_key)
		caller->proof = db_integer(key, "is_ticket") ? PROOF_TICKET : PROOF_SESSION;
	if (!json_get_text(key, "id"))
		return true; /* the owner's session */
	snprintf(caller->actor, sizeof(caller->actor), "%s", json_get_text(key, "id"));
	caller->scope = tenant ? tenants_find(keys->tenants, tenant, err) : NULL;
	return (!tenant || caller->scope || fail_unknown(err)) &&
	       role_parse(json_get_text(key, "role"), &caller->role, err);
}

/* A secret has 160 random bits, so a plain hash is enough, and timing a lookup teaches nothing. */
static bool recognize(const struct keys *keys, const char *secret, struct caller *caller,
		      struct error *err)
{
	uint64_t revocations = db_revocations(keys->db);

	cipher_hash(NULL, secret, strlen(secret), caller->hash);
	if (regulars_find(keys->regulars, revocations, caller))
		return !caller->scope || !caller->scope->deleted || fail_unknown(err);

	struct regular found = { .caller = *caller, .revocations = revocations };

	if (!look_up(keys, !starts_with(secret, SESSION_PREFIX), &found, err))
		return false;
	regulars_add(keys->regulars, &found);
	*caller = found.caller;
	return true;
}

bool keys_identify(const struct keys *keys, const char *secret, struct caller *caller,
		   struct error *err)
{
	*caller = (struct caller){ .role = ROLE_OPERATOR, .actor = OWNER };
	if (secret && !recognize(keys, secret, caller, err))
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

	if (!check_new(keys, role, tenant, label, err))
		return NULL;
	id_fill(id, KEY_ID_CHARS);

	scoped_json *key =
		json_pack("{ss ss ss* ss sI}", "id", id, "role", role_name(role), "tenant",
			  tenant ? tenant->name : NULL, "label", label, "created_at", wall_ms());
	json_t *row = json_copy(key);

	json_object_set_new(key, "secret", new_secret(SECRET_PREFIX, hash));
	json_object_set_new(row, "hash", json_string(hash));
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

/* Of two who show the same ticket at once, only one gets a row here. */
static bool remove_session(const struct keys *keys, const struct caller *caller, struct error *err)
{
	scoped_json *rows =
		db_query(keys->db, "remove_session", json_pack("{ss}", "hash", caller->hash),
			 DB_DURABLE | DB_ESSENTIAL, err);

	return rows && (json_array_size(rows) > 0 || fail_over(err));
}

static bool may_begin(const struct keys *keys, const struct caller *caller, enum proof kind,
		      struct error *err)
{
	if (caller->proof == PROOF_TICKET && kind == PROOF_SESSION)
		return remove_session(keys, caller, err);
	return caller->proof == PROOF_KEY ||
	       fail_as(err, ERROR_DENIED, "a session or a ticket cannot be renewed; use a key");
}

/* It is essential, since a full disk is just when an operator wants to look. */
json_t *keys_begin_session(const struct keys *keys, const struct caller *caller, enum proof kind,
			   struct error *err)
{
	if (!may_begin(keys, caller, kind, err))
		return NULL;

	char hash[CIPHER_HASH_CHARS + 1];
	int64_t now = wall_ms();
	int64_t expires_at = now + (kind == PROOF_TICKET ? TICKET_LIFETIME : SESSION_LIFETIME);
	scoped_json *session =
		json_pack("{so ss ss* sI}", "secret", new_secret(SESSION_PREFIX, hash), "role",
			  role_name(caller->role), "tenant",
			  caller->tenant ? caller->tenant->name : NULL, "expires_at", expires_at);
	json_t *row = json_pack("{ss ss* si sI sI si}", "hash", hash, "key",
				streq(caller->actor, OWNER) ? NULL : caller->actor, "is_ticket",
				kind == PROOF_TICKET, "expires_at", expires_at, "now", now,
				"others", SESSIONS_PER_KEY_MAX - 1);

	return db_change(keys->db, "add_session", row, DB_ESSENTIAL, err) ? take(session) : NULL;
}

bool keys_end_session(const struct keys *keys, const struct caller *caller, struct error *err)
{
	if (caller->proof == PROOF_KEY)
		return fail_as(err, ERROR_DENIED,
			       "this is no session; `mayfly key rm` revokes a key");
	return remove_session(keys, caller, err);
}
