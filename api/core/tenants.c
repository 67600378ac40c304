#include "api/core/tenants.h"

#include <sodium.h>
#include <string.h>

#include "common/scope.h"

#define NAME_CHARS "abcdefghijklmnopqrstuvwxyz0123456789-"

struct tenants {
	struct db *db;
	char *key_home; /* NULL if the master key is outside */

	pthread_mutex_t change_lock; /* held across the database, which readers never wait for */
	struct cipher_key master;
	unsigned pins;

	pthread_mutex_t lock;
	struct tenant **by_name;
	size_t count;
};

DEFINE_SCOPED(tenants, tenants_free);

/* Where `name` is, or belongs. */
static size_t place_of(const struct tenants *table, const char *name)
{
	size_t low = 0, high = table->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(table->by_name[middle]->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void set_quotas(struct tenant *tenant, const struct quotas *quotas)
{
	for (size_t i = 0; i < QUOTA_COUNT; i++)
		tenant->quota[i] = quotas->limit[i];
}

static struct tenant *add(struct tenants *table, const char *name, int64_t created_wall_ms,
			  const struct cipher_key *key, const struct quotas *quotas)
{
	scoped_lock(&table->lock);
	struct tenant *tenant = NEW(struct tenant);
	size_t place = place_of(table, name);

	snprintf(tenant->name, sizeof(tenant->name), "%s", name);
	tenant->created_wall_ms = created_wall_ms;
	tenant->key = *key;
	set_quotas(tenant, quotas);
	pthread_mutex_init(&tenant->requests_lock, NULL);

	table->by_name = xreallocarray(table->by_name, table->count + 1, sizeof(tenant));
	memmove(table->by_name + place + 1, table->by_name + place,
		(table->count++ - place) * sizeof(tenant));
	table->by_name[place] = tenant;
	return tenant;
}

static bool load(struct tenants *table, const json_t *row, struct error *err)
{
	const char *name = json_get_text(row, "name"), *text = json_get_text(row, "quotas");
	scoped_json *stored = json_parse_object(text, strlen(text), err);
	struct quotas quotas = quotas_default(false);
	struct cipher_key key;

	if (!json_get_text(row, "sealed_key"))
		return true;
	if (!master_key_unwrap(&table->master, row, &key))
		return fail(err, "the stored key of the tenant %s is damaged", name);
	if (!stored || !quotas_update(&quotas, stored, err))
		return fail_context(err, "the stored quotas of %s", name);
	add(table, name, db_integer(row, "created_at"), &key, &quotas);
	sodium_memzero(&key, sizeof(key));
	return true;
}

struct tenants *tenants_open(struct db *db, const char *home,
			     const struct master_key_settings *master, struct error *err)
{
	scoped(tenants) *table = NEW(struct tenants);
	struct error on_a_full_disk;

	*table = (struct tenants){ .db = db,
				   .key_home = master->is_outside ? NULL : xstrdup(home),
				   .change_lock = PTHREAD_MUTEX_INITIALIZER,
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!master_key_load(db, home, master, &table->master, err))
		return NULL;

	/* The last daemon may have died between a deletion and its scrub. */
	db_scrub(db, &on_a_full_disk);

	scoped_json *rows = db_query(db, "tenants", NULL, DB_QUICK, err);
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		if (!load(table, row, err))
			return NULL;
	if (!rows || (table->count == 0 && !tenants_create(table, TENANT_OF_OWNER, NULL, err)))
		return NULL;
	return take(table);
}

void tenants_free(struct tenants *table)
{
	for (size_t i = 0; i < table->count; i++) {
		sodium_memzero(&table->by_name[i]->key, sizeof(struct cipher_key));
		free(table->by_name[i]);
	}
	sodium_memzero(&table->master, sizeof(table->master));
	free(table->by_name);
	free(table->key_home);
	free(table);
}

struct tenant *tenants_find(struct tenants *table, const char *name, struct error *err)
{
	scoped_lock(&table->lock);
	size_t place = place_of(table, name);
	struct tenant *tenant = place < table->count ? table->by_name[place] : NULL;

	if (tenant && streq(tenant->name, name) && !tenant->deleted)
		return tenant;
	fail_as(err, ERROR_NOT_FOUND, "there is no tenant \"%.100s\"", name);
	return NULL;
}

struct tenant **tenants_list(struct tenants *table)
{
	scoped_lock(&table->lock);
	struct tenant **list = xcalloc(table->count + 1, sizeof(*list)), **end = list;

	for (size_t i = 0; i < table->count; i++)
		if (!table->by_name[i]->deleted)
			*end++ = table->by_name[i];
	return list;
}

static json_t *stored_form(const struct quotas *quotas)
{
	scoped_json *object = quotas_to_json(quotas);
	scoped_buf text = { 0 };

	json_add_to_buf(&text, object);
	return json_string(text.data);
}

bool tenants_check_name(const char *field, const char *name, struct error *err)
{
	size_t len = strlen(name);

	return (len > 0 && len <= TENANT_NAME_MAX && strspn(name, NAME_CHARS) == len &&
		*name != '-') ||
	       fail_as(err, ERROR_INVALID,
		       "\"%s\" must have 1 to %d of a-z, 0-9 and -, and not begin with -", field,
		       TENANT_NAME_MAX);
}

struct tenant *tenants_create(struct tenants *table, const char *name, const json_t *quotas,
			      struct error *err)
{
	scoped_lock(&table->change_lock);
	struct quotas limits = quotas_default(streq(name, TENANT_OF_OWNER));
	int64_t now = wall_ms();
	struct cipher_key key;

	if (!tenants_check_name("name", name, err) || !quotas_update(&limits, quotas, err))
		return NULL;
	if (table->count >= TENANTS_MAX) {
		fail_as(err, ERROR_CONFLICT, "there are %d tenants already", TENANTS_MAX);
		return NULL;
	}
	random_fill(&key, sizeof(key));

	scoped_heap char *sealed_key = cipher_seal(&table->master, name, &key, sizeof(key));
	json_t *params = json_pack("{ss sI so ss}", "name", name, "now", now, "quotas",
				   stored_form(&limits), "sealed_key", sealed_key);

	if (db_change(table->db, "add_tenant_with_key", params, DB_DURABLE, err))
		return add(table, name, now, &key, &limits);
	if (err->kind == ERROR_CONFLICT)
		fail_as(err, ERROR_CONFLICT, "there is, or has been, a tenant \"%s\"", name);
	return NULL;
}

bool tenants_update(struct tenants *table, struct tenant *tenant, const json_t *quotas,
		    struct error *err)
{
	scoped_lock(&table->change_lock);
	struct quotas limits = tenant_quotas(tenant);

	if (!quotas_update(&limits, quotas, err) ||
	    !db_change(table->db, "set_quotas",
		       json_pack("{ss so}", "name", tenant->name, "quotas", stored_form(&limits)),
		       DB_DURABLE, err))
		return false;
	set_quotas(tenant, &limits);
	return true;
}

bool tenants_delete(struct tenants *table, struct tenant *tenant, struct error *err)
{
	scoped_lock(&table->change_lock);

	if (streq(tenant->name, TENANT_OF_OWNER))
		return fail_as(err, ERROR_CONFLICT,
			       "operators run as \"" TENANT_OF_OWNER "\", so it cannot be deleted");
	if (!db_change(table->db, "remove_tenant", json_pack("{ss}", "name", tenant->name),
		       DB_DURABLE | DB_ESSENTIAL, err))
		return false;
	tenant->deleted = true;
	return db_scrub(table->db, err);
}

/* With noise, not zeros: whatever might still be sealed under it must be as lost as the rest. */
static void wipe_if_idle(struct tenant *tenant)
{
	scoped_lock(&tenant->requests_lock);

	if (tenant->requests == 0 && tenant->at_once[QUOTA_VMS] == 0)
		random_fill(&tenant->key, sizeof(tenant->key));
}

void tenants_wipe_deleted(struct tenants *table)
{
	scoped_lock(&table->lock);

	for (size_t i = 0; i < table->count; i++)
		if (table->by_name[i]->deleted)
			wipe_if_idle(table->by_name[i]);
}

bool tenants_rotate_master(struct tenants *table, struct error *err)
{
	scoped_lock(&table->change_lock);

	if (!table->key_home)
		return fail_as(err, ERROR_CONFLICT,
			       "the master key is outside the home; start the daemon with "
			       "--master-key NEW --old-master-key OLD");
	if (table->pins > 0)
		return fail_as(err, ERROR_CONFLICT,
			       "a backup or a restore is using the master key; try again");
	return master_key_rotate(table->db, table->key_home, &table->master, err);
}

const struct cipher_key *tenants_pin_master(struct tenants *table)
{
	scoped_lock(&table->change_lock);

	table->pins++;
	return &table->master;
}

void tenants_unpin_master(struct tenants *table)
{
	scoped_lock(&table->change_lock);

	table->pins--;
}
