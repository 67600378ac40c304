#include "api/store/master_key.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "common/io.h"
#include "common/log.h"
#include "common/scope.h"

#define KEY_FILE "master.key"
#define NEXT_FILE "master.key.next"
#define PARTIAL_FILE "master.key.partial"

static bool read_key(int dir_fd, const char *path, struct cipher_key *key, struct error *err)
{
	scoped_fd int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	char more;

	if (fd < 0)
		return fail_errno(err, "cannot open the master key %s", path);
	return (io_read(fd, key, sizeof(*key), WAIT_FOREVER, err) && read(fd, &more, 1) == 0) ||
	       fail(err,
		    "the master key %s must be exactly %zu bytes, as from `head -c %zu "
		    "/dev/urandom`",
		    path, sizeof(*key), sizeof(*key));
}

/* The caller frees it. */
static char *path_or_credential(const char *path, const char *credential)
{
	const char *dir = getenv("CREDENTIALS_DIRECTORY");

	if (path || !dir)
		return path ? xstrdup(path) : NULL;

	scoped_heap char *found = xasprintf("%s/%s", dir, credential);

	return access(found, F_OK) == 0 || errno != ENOENT ? take(found) : NULL;
}

static bool check_differ(const struct cipher_key *key, const struct cipher_key *old_key,
			 struct error *err)
{
	return sodium_memcmp(key, old_key, sizeof(*key)) != 0 ||
	       fail(err, "the new master key is the same as the old; make one with `head -c 32 "
			 "/dev/urandom`");
}

bool master_key_find(struct master_key_settings *settings, const char *path, const char *old_path,
		     struct error *err)
{
	scoped_heap char *file = path_or_credential(path, "master-key");
	scoped_heap char *old_file = path_or_credential(old_path, "old-master-key");

	*settings = (struct master_key_settings){ .is_outside = file != NULL };
	if (file && !read_key(AT_FDCWD, file, &settings->key, err))
		return false;
	if (!old_file)
		return true;
	if (streq(old_file, MASTER_KEY_OF_HOME)) {
		settings->old = OLD_KEY_OF_HOME;
		return true;
	}
	settings->old = OLD_KEY_OUTSIDE;
	return read_key(AT_FDCWD, old_file, &settings->old_key, err) &&
	       check_differ(&settings->key, &settings->old_key, err);
}

bool master_key_unwrap(const struct cipher_key *master, const json_t *row, struct cipher_key *key)
{
	scoped_buf opened = { 0 };

	if (!cipher_open(master, json_get_text(row, "name"), json_get_text(row, "sealed_key"),
			 &opened) ||
	    opened.len != sizeof(*key))
		return false;
	memcpy(key, opened.data, opened.len);
	sodium_memzero(opened.data, opened.len);
	return true;
}

bool master_key_rewrap(struct db *db, const struct cipher_key *from, const struct cipher_key *to,
		       struct error *err)
{
	scoped_json *rows = db_query(db, "tenant_keys", NULL, DB_QUICK, err);
	scoped_json *sealed_keys = json_object();
	scoped_buf text = { 0 };
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		const char *name = json_get_text(row, "name");
		struct cipher_key key;

		if (!master_key_unwrap(from, row, &key))
			return fail(err, "the stored key of the tenant %s is damaged", name);

		scoped_heap char *sealed = cipher_seal(to, name, &key, sizeof(key));

		sodium_memzero(&key, sizeof(key));
		json_object_set_new(sealed_keys, name, json_string(sealed));
	}
	json_add_to_buf(&text, sealed_keys);
	return rows && db_change(db, "set_tenant_keys", json_pack("{ss}", "sealed_keys", text.data),
				 DB_DURABLE | DB_ESSENTIAL, err);
}

/* All are under one key, so the first tenant tells which. */
static json_t *sample_of(struct db *db, struct error *err)
{
	return db_query(db, "tenant_keys", json_pack("{si}", "limit", 1), DB_QUICK, err);
}

static bool opens(const struct cipher_key *master, const json_t *sample)
{
	struct cipher_key key;
	bool opened = json_array_size(sample) == 0 ||
		      master_key_unwrap(master, json_array_get(sample, 0), &key);

	sodium_memzero(&key, sizeof(key));
	return opened;
}

static bool has(int home_fd, const char *name)
{
	return faccessat(home_fd, name, F_OK, 0) == 0;
}

static bool rename_for_good(int home_fd, const char *from, const char *to, struct error *err)
{
	return (renameat(home_fd, from, home_fd, to) == 0 && fsync(home_fd) == 0) ||
	       fail_errno(err, "cannot make %s in the home", to);
}

static bool remove_for_good(int home_fd, const char *name, struct error *err)
{
	return (unlinkat(home_fd, name, 0) == 0 && fsync(home_fd) == 0) ||
	       fail_errno(err, "cannot remove %s from the home", name);
}

/* Whole or not at all. One that is there stays, since something may be wrapped under it. */
static bool make_key(int home_fd, const char *name, struct error *err)
{
	if (has(home_fd, name))
		return true;

	scoped_fd int fd =
		openat(home_fd, PARTIAL_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct cipher_key key;

	random_fill(&key, sizeof(key));

	bool written = fd >= 0 && write(fd, &key, sizeof(key)) == sizeof(key) && fsync(fd) == 0;

	sodium_memzero(&key, sizeof(key));
	return (written || fail_errno(err, "cannot make a master key in the home")) &&
	       rename_for_good(home_fd, PARTIAL_FILE, name, err);
}

/* Ends a rotation of the home's key, one way or the other. A scrub puts the commit on disk. */
static bool settle(struct db *db, int home_fd, struct error *err)
{
	if (!has(home_fd, NEXT_FILE))
		return true;

	scoped_json *sample = sample_of(db, err);
	struct cipher_key next;

	if (!sample || !read_key(home_fd, NEXT_FILE, &next, err))
		return false;
	if (!opens(&next, sample))
		return remove_for_good(home_fd, NEXT_FILE, err);
	return db_scrub(db, err) && rename_for_good(home_fd, NEXT_FILE, KEY_FILE, err);
}

static int open_home(const char *home, struct error *err)
{
	int fd = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		fail_errno(err, "cannot open %s", home);
	return fd;
}

bool master_key_rotate(struct db *db, const char *home, struct cipher_key *key, struct error *err)
{
	scoped_fd int home_fd = open_home(home, err);
	struct cipher_key next;

	if (home_fd < 0 || !make_key(home_fd, NEXT_FILE, err) ||
	    !read_key(home_fd, NEXT_FILE, &next, err) || !master_key_rewrap(db, key, &next, err))
		return false;
	*key = next;
	return settle(db, home_fd, err);
}

static bool choose(int home_fd, const struct master_key_settings *settings, bool is_new,
		   struct cipher_key *key, struct error *err)
{
	*key = settings->key;
	if (settings->is_outside)
		return true;
	if ((is_new || settings->old == OLD_KEY_OUTSIDE) && !make_key(home_fd, KEY_FILE, err))
		return false;
	return (has(home_fd, KEY_FILE) ||
		fail(err, "the home has no master key; give the one that it is under, as "
			  "--master-key FILE or the credential master-key")) &&
	       read_key(home_fd, KEY_FILE, key, err);
}

/* `old_key` may be NULL. */
static bool take_over(struct db *db, const json_t *sample, const struct cipher_key *key,
		      const struct cipher_key *old_key, struct error *err)
{
	if (opens(key, sample))
		return !old_key || db_scrub(db, err);
	if (!old_key)
		return fail(
			err,
			"the master key is not the one that this home is under; to change "
			"to it, add --old-master-key FILE, or --old-master-key " MASTER_KEY_OF_HOME
			" for the key in the home");
	if (!opens(old_key, sample))
		return fail(err, "this home is under neither the master key nor the old one");
	if (!master_key_rewrap(db, old_key, key, err) || !db_scrub(db, err))
		return false;
	log_line("the master key is changed; the old one opens nothing here any more");
	return true;
}

bool master_key_load(struct db *db, const char *home, const struct master_key_settings *settings,
		     struct cipher_key *key, struct error *err)
{
	scoped_fd int home_fd = open_home(home, err);
	scoped_json *sample = home_fd >= 0 && settle(db, home_fd, err) ? sample_of(db, err) : NULL;
	struct cipher_key homes;

	if (!sample || !choose(home_fd, settings, json_array_size(sample) == 0, key, err))
		return false;
	if (settings->old == OLD_KEY_OF_HOME && has(home_fd, KEY_FILE))
		return read_key(home_fd, KEY_FILE, &homes, err) && check_differ(key, &homes, err) &&
		       take_over(db, sample, key, &homes, err) &&
		       remove_for_good(home_fd, KEY_FILE, err);
	return take_over(db, sample, key,
			 settings->old == OLD_KEY_OUTSIDE ? &settings->old_key : NULL, err);
}
