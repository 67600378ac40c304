/* API keys, and who a request is from. Only a hash of each key is stored. Any thread may call. */
#pragma once

#include "api/core/tenants.h"
#include "api/store/cipher.h"

#define KEY_ID_CHARS 12

enum role { ROLE_OPERATOR, ROLE_TENANT, ROLE_DASHBOARD, ROLE_COUNT };

/* A session stands in for a key for a while. A ticket is good for nothing but beginning one. */
enum proof { PROOF_KEY, PROOF_SESSION, PROOF_TICKET };

struct caller {
	enum role role;
	char actor[KEY_ID_CHARS + 1]; /* for the audit log */
	struct tenant *scope;	      /* the only tenant that it can see; NULL for all */
	struct tenant *tenant;	      /* whose its runs are; NULL if it can have none */
	enum proof proof;
	char hash[CIPHER_HASH_CHARS + 1]; /* of the secret that it showed */
};

struct keys {
	struct db *db;
	struct tenants *tenants;
	struct regulars *regulars;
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

/*
 * Returns a session or a ticket for `caller`, whose own ticket it spends: an object with "secret",
 * "role", "expires_at" in ms and, if its runs would be somebody's, that "tenant".
 */
json_t *keys_begin_session(const struct keys *keys, const struct caller *caller, enum proof kind,
			   struct error *err);
bool keys_end_session(const struct keys *keys, const struct caller *caller, struct error *err);
