/*
 * The daemon's state, in SQLite. Queries are in queries/, each a few statements under a name. Their
 * parameters and their rows are JSON objects of strings, integers and nulls. Any thread may call.
 */
#pragma once

#include "common/json.h"
#include "common/scope.h"

/* How a change is committed; the last two can be combined. */
enum {
	DB_QUICK = 0,	  /* it survives the daemon's death */
	DB_DURABLE = 1,	  /* and the host's, as do all before it */
	DB_ESSENTIAL = 2, /* on a full disk, it may use space that was set aside */
};

/* Makes the database, or migrates it. One from a later Mayfly is refused. */
struct db *db_open(const char *path, struct error *err);
void db_close(struct db *db);
DEFINE_SCOPED(db, db_close);

/*
 * Runs a query as one transaction, and returns its rows as an array. Takes `params`, which may be
 * NULL; one that is absent is null. A full disk is ERROR_FULL, a duplicate ERROR_CONFLICT.
 */
json_t *db_query(struct db *db, const char *name, json_t *params, unsigned commit,
		 struct error *err);

/* The same, for no rows. */
bool db_change(struct db *db, const char *name, json_t *params, unsigned commit, struct error *err);

/*
 * A count that rises whenever a row of "keys" or "sessions" is changed or removed, before that is
 * committed. It waits for no query.
 */
uint64_t db_revocations(const struct db *db);

/* Sets space aside again, if some was used and there is room by now. */
void db_restock(struct db *db);

/* Puts every commit on disk, and empties the log, which has old copies of what was changed. */
bool db_scrub(struct db *db, struct error *err);

/* Makes a new file at `path`, with the state at one moment. Others get their turns meanwhile. */
bool db_copy(struct db *db, const char *path, struct error *err);

/* Reads all of it, and fails if its structure is damaged. */
bool db_verify(struct db *db, struct error *err);

/* A row's integer; 0 if it is null. */
int64_t db_integer(const json_t *row, const char *column);
