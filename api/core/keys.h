/* API keys, and who a request is from. Only a hash of each key is stored. Any thread may call. */
#pragma once

#include "api/core/tenants.h"

#define KEY_ID_CHARS 12

enum role { ROLE_OPERATOR, ROLE_TENANT, ROLE_DASHBOARD, ROLE_COUNT };

struct caller {
	enum role role;
	char actor[KEY_ID_CHARS + 1]; /* for the audit log */
	struct tenant *scope;	      /* the only tenant that it can see; NULL for all */
	struct tenant *tenant;	      /* whose its runs are; NULL if it can have none */
};

struct keys {
	struct db *db;
	struct tenants *tenants;
};

const char *role_name(enum role role);
bool role_parse(const char *name, enum role *role, struct error *err);

static inline bool caller_sees(const struct caller *caller, const struct tenant *tenant)
{
	return !caller->scope || caller->scope == tenant;
}

/* With no `secret`, the caller is the daemon's owner. A wrong one is ERROR_UNAUTHORIZED. */
bool keys_identify(const struct keys *keys, const char *secret, struct caller *caller,
		   struct error *err);

/* A key is an object: "id", "role", "label", "created_at" in ms, and "tenant" if it has one. */
json_t *keys_list(const struct keys *keys, struct error *err);

/* The new key also has its "secret". */
json_t *keys_create(const struct keys *keys, enum role role, const struct tenant *tenant,
		    const char *label, struct error *err);

/* Returns an object with the key's "tenant", if it had one. */
json_t *keys_revoke(const struct keys *keys, const char *id, struct error *err);
