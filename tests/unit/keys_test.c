/* What the tests of a running daemon cannot wait for: that sessions expire. */
#include <sodium.h>

#include "api/core/folder.h"
#include "api/core/keys.h"
#include "tests/unit/test.h"

/* Whether a session is known that was stored to expire in `ms`. */
static bool is_known(const struct keys *keys, const char *secret, int64_t ms, struct error *err)
{
	char hash[CIPHER_HASH_CHARS + 1];
	struct caller caller;

	cipher_hash(NULL, secret, strlen(secret), hash);

	json_t *row = json_pack("{ss si sI sI si}", "hash", hash, "is_ticket", 0, "expires_at",
				wall_ms() + ms, "now", wall_ms(), "others", 1);

	assert_true(db_change(keys->db, "add_session", row, DB_QUICK, err));
	return keys_identify(keys, secret, &caller, err);
}

static void a_session_is_known_only_until_it_expires(void **home)
{
	struct error err;
	scoped_heap char *path = xasprintf("%s/db", (char *)*home);
	scoped(db) *db = db_open(path, &err);
	struct keys keys = { db,
			     tenants_open(db, *home, &(struct master_key_settings){ 0 }, &err) };

	assert_true(is_known(&keys, "mfs_young", DAYS(1), &err));
	assert_false(is_known(&keys, "mfs_old", 0, &err));
	assert_int_equal(err.kind, ERROR_UNAUTHORIZED);
	tenants_free(keys.tenants);
}

int main(void)
{
	char home[] = "/tmp/mayfly-keys-XXXXXX";
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(a_session_is_known_only_until_it_expires, mkdtemp(home)),
	};
	int failed = sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);

	folder_remove(home);
	return failed;
}
