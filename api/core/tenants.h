/* All tenants, in memory and in the database. Any thread may call. */
#pragma once

#include "api/core/tenant.h"
#include "api/store/db.h"
#include "api/store/master_key.h"

#define TENANT_OF_OWNER "default"

/* Loads them, and unwraps their keys. Unless told of one, a new home gets a master key. */
struct tenants *tenants_open(struct db *db, const char *home,
			     const struct master_key_settings *master, struct error *err);
void tenants_free(struct tenants *table);

/* One that has been deleted is ERROR_NOT_FOUND. */
struct tenant *tenants_find(struct tenants *table, const char *name, struct error *err);

/* Those that are not deleted, by name, up to a NULL. The caller frees the array. */
struct tenant **tenants_list(struct tenants *table);

/* Whether a tenant could have that name. The error quotes `field`. */
bool tenants_check_name(const char *field, const char *name, struct error *err);

/* `quotas` is an object of changes, or NULL. */
struct tenant *tenants_create(struct tenants *table, const char *name, const json_t *quotas,
			      struct error *err);
bool tenants_update(struct tenants *table, struct tenant *tenant, const json_t *quotas,
		    struct error *err);

/* Revokes its API keys, and destroys the stored copy of the key that opens its data. */
bool tenants_delete(struct tenants *table, struct tenant *tenant, struct error *err);

/* Wipes from memory the key of each deleted tenant that has no request and no VM left. */
void tenants_wipe_deleted(struct tenants *table);

/* Replaces a master key in the home. ERROR_CONFLICT if it is outside, or is pinned. */
bool tenants_rotate_master(struct tenants *table, struct error *err);

/* The master key, which is not rotated until each pin has been taken out. */
const struct cipher_key *tenants_pin_master(struct tenants *table);
void tenants_unpin_master(struct tenants *table);
