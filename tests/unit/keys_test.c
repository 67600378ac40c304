/* Sessions expire, and a caller who is remembered does not outlast a revocation. */
#include <sodium.h>

#include "api/core/folder.h"
#include "api/core/keys.h"
#include "api/core/regulars.h"
#include "tests/unit/test.h"

struct fixture {
	char home[sizeof("/tmp/mayfly-keys-XXXXXX")];
	struct keys keys;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = NEW(struct fixture);
	struct keys *keys = &fixture->keys;
	struct error err;

	*fixture = (struct fixture){ .home = "/tmp/mayfly-keys-XXXXXX" };

	scoped_heap char *path = xasprintf("%s/db", mkdtemp(fixture->home));

	keys->db = db_open(path, &err);
	keys->tenants =
		tenants_open(keys->db, fixture->home, &(struct master_key_settings){ 0 }, &err);
	keys->regulars = regulars_new();
	return 0;
}

static int tear_down(void **state)
{
	scoped_heap struct fixture *fixture = *state;

	regulars_free(fixture->keys.regulars);
	tenants_free(fixture->keys.tenants);
	db_close(fixture->keys.db);
	folder_remove(fixture->home);
	return 0;
}

static const struct keys *keys_of(void **state)
{
	return &((struct fixture *)*state)->keys;
}

static bool is_known(const struct keys *keys, const char *secret, struct caller *caller)
{
	struct error err;

	if (keys_identify(keys, secret, caller, &err))
		return true;
	assert_int_equal(err.kind, ERROR_UNAUTHORIZED);
	return false;
}

static void store_session(const struct keys *keys, const char *secret, int64_t lifetime_ms)
{
	char hash[CIPHER_HASH_CHARS + 1];
	struct error err;

	cipher_hash(NULL, secret, strlen(secret), hash);

	json_t *row = json_pack("{ss si sI sI si}", "hash", hash, "is_ticket", 0, "expires_at",
				wall_ms() + lifetime_ms, "now", wall_ms(), "others", 1);

	assert_true(db_change(keys->db, "add_session", row, DB_QUICK, &err));
}

static void a_session_is_known_only_until_it_expires(void **state)
{
	const struct keys *keys = keys_of(state);
	struct regular regular = { .expires_wall_ms = wall_ms() };
	struct caller caller;

	store_session(keys, "mfs_young", DAYS(1));
	store_session(keys, "mfs_old", 0);
	assert_false(is_known(keys, "mfs_old", &caller));
	assert_true(is_known(keys, "mfs_young", &caller));
	assert_true(regulars_find(keys->regulars, db_revocations(keys->db), &caller));

	regular.caller = caller;
	regulars_add(keys->regulars, &regular);
	assert_false(regulars_find(keys->regulars, regular.revocations, &caller));
}

/* Returns a session that has been shown, and is so remembered. */
static json_t *used_session(const struct keys *keys, const struct caller *parent,
			    struct caller *caller)
{
	struct error err;
	json_t *session = keys_begin_session(keys, parent, PROOF_SESSION, &err);

	assert_true(is_known(keys, json_get_text(session, "secret"), caller));
	return session;
}

static void whatever_ends_a_key_or_session_ends_it_at_once(void **state)
{
	const struct keys *keys = keys_of(state);
	struct caller parent, child;
	struct error err;
	scoped_json *key = keys_create(keys, ROLE_DASHBOARD, NULL, "", &err);

	assert_true(is_known(keys, json_get_text(key, "secret"), &parent));
	assert_true(is_known(keys, json_get_text(key, "secret"), &parent));
	assert_int_equal(parent.role, ROLE_DASHBOARD);

	scoped_json *ended = used_session(keys, &parent, &child);

	assert_true(keys_end_session(keys, &child, &err));
	assert_false(is_known(keys, json_get_text(ended, "secret"), &child));

	scoped_json *orphaned = used_session(keys, &parent, &child);

	assert_true(is_known(keys, json_get_text(key, "secret"), &parent));
	json_decref(keys_revoke(keys, json_get_text(key, "id"), &err));
	assert_false(is_known(keys, json_get_text(key, "secret"), &parent));
	assert_false(is_known(keys, json_get_text(orphaned, "secret"), &child));
}

static void a_session_that_newer_ones_push_out_is_forgotten(void **state)
{
	const struct keys *keys = keys_of(state);
	struct caller caller;

	store_session(keys, "mfs_first", DAYS(1));
	store_session(keys, "mfs_second", DAYS(2));
	assert_true(is_known(keys, "mfs_first", &caller));
	store_session(keys, "mfs_third", DAYS(3));
	assert_false(is_known(keys, "mfs_first", &caller));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_session_is_known_only_until_it_expires),
		TEST(whatever_ends_a_key_or_session_ends_it_at_once),
		TEST(a_session_that_newer_ones_push_out_is_forgotten),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
