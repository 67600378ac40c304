#include "api/store/db.h"

#include <sqlite3.h>
#include <stdatomic.h>
#include <string.h>

#include "api/store/ballast.h"

#define APPLICATION_ID 0x4d666c79 /* "Mfly" */
#define NAME_MARK "-- name: "
#define QUERIES_MAX 256
#define STATEMENTS_MAX 16
#define COPY_STEP_PAGES 256

extern const char sql_queries[];
extern const char *const sql_migrations[];

/* Prepared on first use. */
struct query {
	const char *name;
	sqlite3_stmt *statement[STATEMENTS_MAX + 1];
};

struct db {
	pthread_mutex_t lock;
	sqlite3 *sqlite;
	char *ballast_path;
	bool durable; /* what the connection is set to */
	_Atomic uint64_t revocations;
	struct query query[QUERIES_MAX];
};

static bool check(const struct db *db, int result, struct error *err)
{
	if (result == SQLITE_OK || result == SQLITE_DONE)
		return true;
	if (result == SQLITE_FULL || sqlite3_system_errno(db->sqlite) == ENOSPC)
		return fail_as(err, ERROR_FULL,
			       "the host's disk is full, so nothing can be recorded");
	return fail_as(err, result == SQLITE_CONSTRAINT ? ERROR_CONFLICT : ERROR_INTERNAL,
		       "the database failed: %s", sqlite3_errmsg(db->sqlite));
}

/* Names are ours, so one that is not there is a bug. The caller frees the text. */
static char *text_of(const char *name)
{
	scoped_heap char *heading = xasprintf(NAME_MARK "%s\n", name);
	const char *start = strstr(sql_queries, heading);

	if (!start)
		abort();

	const char *end = strstr(start + 1, NAME_MARK);

	return xasprintf("%.*s", end ? (int)(end - start) : (int)strlen(start), start);
}

/* For pragmas, which act as they are prepared, and so cannot be kept. */
static bool run_once(struct db *db, const char *name, struct error *err)
{
	scoped_heap char *text = text_of(name);

	return check(db, sqlite3_exec(db->sqlite, text, NULL, NULL, NULL), err);
}

static void forget(struct query *query)
{
	for (size_t i = 0; i < STATEMENTS_MAX; i++)
		sqlite3_finalize(query->statement[i]);
	*query = (struct query){ 0 };
}

static const struct query *prepared(struct db *db, const char *name, struct error *err)
{
	struct query *query = db->query;

	while (query->name && !streq(query->name, name))
		query++;
	if (query->name)
		return query;

	scoped_heap char *text = text_of(name);
	const char *rest = text;

	for (size_t i = 0; i < STATEMENTS_MAX; i++)
		if (!check(db,
			   sqlite3_prepare_v2(db->sqlite, rest, -1, &query->statement[i], &rest),
			   err)) {
			forget(query);
			return NULL;
		}
	query->name = name;
	return query;
}

static void bind_all(sqlite3_stmt *statement, const json_t *params)
{
	for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
		const json_t *value = json_object_get(
			params, sqlite3_bind_parameter_name(statement, i) + strlen(":"));

		if (json_is_string(value))
			sqlite3_bind_text(statement, i, json_string_value(value), -1,
					  SQLITE_STATIC);
		else if (json_is_integer(value))
			sqlite3_bind_int64(statement, i, json_integer_value(value));
	}
}

static json_t *row_of(sqlite3_stmt *statement)
{
	json_t *row = json_object();

	for (int i = 0; i < sqlite3_column_count(statement); i++) {
		const char *name = sqlite3_column_name(statement, i);
		int type = sqlite3_column_type(statement, i);

		if (type == SQLITE_INTEGER)
			json_object_set_new(row, name,
					    json_integer(sqlite3_column_int64(statement, i)));
		else if (type != SQLITE_NULL)
			json_object_set_new(row, name,
					    json_text((char *)sqlite3_column_text(statement, i)));
	}
	return row;
}

static bool run(struct db *db, const char *name, const json_t *params, json_t *rows,
		struct error *err)
{
	const struct query *query = prepared(db, name, err);
	bool ok = query != NULL;

	for (size_t i = 0; ok && query->statement[i]; i++) {
		sqlite3_stmt *statement = query->statement[i];
		int result;

		bind_all(statement, params);
		while ((result = sqlite3_step(statement)) == SQLITE_ROW)
			json_array_append_new(rows, row_of(statement));
		ok = check(db, result, err);
		sqlite3_reset(statement);
		sqlite3_clear_bindings(statement);
	}
	return ok;
}

static bool end_transaction(struct db *db, bool ok, struct error *err)
{
	struct error ignored;

	ok = ok && run(db, "commit", NULL, NULL, err);
	if (!sqlite3_get_autocommit(db->sqlite))
		run(db, "rollback", NULL, NULL, &ignored);
	return ok;
}

static bool set_durable(struct db *db, bool durable, struct error *err)
{
	if (durable != db->durable &&
	    !run_once(db, durable ? "sync_every_commit" : "sync_now_and_then", err))
		return false;
	db->durable = durable;
	return true;
}

static json_t *transact(struct db *db, const char *name, const json_t *params, struct error *err)
{
	scoped_json *rows = json_array();
	bool ok = run(db, "begin", NULL, NULL, err) && run(db, name, params, rows, err);

	return end_transaction(db, ok, err) ? take(rows) : NULL;
}

json_t *db_query(struct db *db, const char *name, json_t *params, unsigned commit,
		 struct error *err)
{
	scoped_lock(&db->lock);
	scoped_json *owned = params;
	json_t *rows;

	if (!set_durable(db, commit & DB_DURABLE, err))
		return NULL;
	do
		rows = transact(db, name, owned, err);
	while (!rows && err->kind == ERROR_FULL && (commit & DB_ESSENTIAL) &&
	       ballast_drop_some(db->ballast_path));
	return rows;
}

bool db_change(struct db *db, const char *name, json_t *params, unsigned commit, struct error *err)
{
	scoped_json *rows = db_query(db, name, params, commit, err);

	return rows != NULL;
}

/* SQLite calls this for every row, but not for those of a REPLACE or a DELETE with no WHERE. */
static void note_change(void *context, int change, const char *schema, const char *table,
			sqlite3_int64 row)
{
	struct db *db = context;

	(void)schema;
	(void)row;
	if (change != SQLITE_INSERT && (streq(table, "keys") || streq(table, "sessions")))
		db->revocations++;
}

uint64_t db_revocations(const struct db *db)
{
	return db->revocations;
}

void db_restock(struct db *db)
{
	scoped_lock(&db->lock);

	ballast_take_on(db->ballast_path);
}

bool db_scrub(struct db *db, struct error *err)
{
	scoped_lock(&db->lock);

	while (!run_once(db, "empty_log", err))
		if (err->kind != ERROR_FULL || !ballast_drop_some(db->ballast_path))
			return false;
	return true;
}

bool db_verify(struct db *db, struct error *err)
{
	scoped_json *rows = db_query(db, "verify", NULL, DB_QUICK, err);
	const char *verdict = json_get_text(json_array_get(rows, 0), "verdict");

	return rows && (streq(verdict, "ok") || fail(err, "it is damaged: %s", verdict));
}

int64_t db_integer(const json_t *row, const char *column)
{
	return json_integer_value(json_object_get(row, column));
}

/* The file's header holds our id and the number of migrations that it has had. */
static bool migrate(struct db *db, struct error *err)
{
	scoped_json *rows = db_query(db, "describe", NULL, DB_DURABLE, err);
	int64_t id = db_integer(json_array_get(rows, 0), "application_id");
	int64_t version = db_integer(json_array_get(rows, 0), "user_version"), latest = 0;

	while (sql_migrations[latest])
		latest++;
	if (!rows)
		return false;
	if (version < 0 || id != (version == 0 ? 0 : APPLICATION_ID))
		return fail(err, "it is not Mayfly's database");
	if (version > latest)
		return fail(err, "it has format %ld, from a later Mayfly; this one reads up to %ld",
			    version, latest);

	for (; version < latest; version++) {
		scoped_heap char *step =
			xasprintf("%s PRAGMA application_id=%d; PRAGMA user_version=%ld;",
				  sql_migrations[version], APPLICATION_ID, version + 1);
		bool ok = run(db, "begin", NULL, NULL, err) &&
			  check(db, sqlite3_exec(db->sqlite, step, NULL, NULL, NULL), err);

		if (!end_transaction(db, ok, err))
			return false;
	}
	return true;
}

/* `setup` names the query that sets the connection up. */
static struct db *connect_to(const char *path, const char *setup, struct error *err)
{
	scoped(db) *db = NEW(struct db);
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	int result = sqlite3_open_v2(path, &db->sqlite, flags, NULL);

	pthread_mutex_init(&db->lock, NULL);
	db->ballast_path = xasprintf("%s-ballast", path);
	return check(db, result, err) && run_once(db, setup, err) ? take(db) : NULL;
}

struct db *db_open(const char *path, struct error *err)
{
	scoped(db) *db = connect_to(path, "connect", err);

	if (!db || !migrate(db, err)) {
		fail_context(err, "%s", path);
		return NULL;
	}
	sqlite3_update_hook(db->sqlite, note_change, db);
	return take(db);
}

/* What others commit between two steps, SQLite writes to the copy too. */
bool db_copy(struct db *db, const char *path, struct error *err)
{
	scoped(db) *copy = connect_to(path, "connect_to_copy", err);

	if (!copy)
		return false;

	scoped_lock(&db->lock);
	sqlite3_backup *copying = sqlite3_backup_init(copy->sqlite, "main", db->sqlite, "main");
	int result;

	if (!copying)
		return check(copy, sqlite3_errcode(copy->sqlite), err);
	while ((result = sqlite3_backup_step(copying, COPY_STEP_PAGES)) == SQLITE_OK) {
		pthread_mutex_unlock(&db->lock);
		sqlite3_sleep(1);
		pthread_mutex_lock(&db->lock);
	}
	sqlite3_backup_finish(copying);
	return check(copy, result, err);
}

void db_close(struct db *db)
{
	for (struct query *query = db->query; query->name; query++)
		forget(query);
	sqlite3_close(db->sqlite);
	free(db->ballast_path);
	free(db);
}
