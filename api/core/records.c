#include "api/core/records.h"

#include <string.h>

#include "common/scope.h"

static bool fail_unknown(const char *id, struct error *err)
{
	return fail_as(err, ERROR_NOT_FOUND, "there is no run with the id %.100s", id);
}

static bool is_kept(const json_t *row)
{
	return json_object_get(row, "output_bytes") != NULL;
}

/* NULL if it has been deleted. */
static struct tenant *owner_of(const struct records *records, const json_t *row)
{
	struct error ignored;

	return tenants_find(records->tenants, json_get_text(row, "tenant"), &ignored);
}

static bool interrupt_unfinished(const struct records *records, struct error *err)
{
	scoped_json *rows = db_query(records->db, "unfinished_runs", NULL, DB_QUICK, err);
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		const char *id = json_get_text(row, "id");
		json_t *stored =
			is_kept(row) ? json_integer((json_int_t)blobs_size(records->outputs, id))
				     : NULL;

		if (!db_change(records->db, "interrupt_run",
			       json_pack("{ss sI so?}", "run", id, "now", wall_ms(), "output_bytes",
					 stored),
			       DB_ESSENTIAL, err))
			return false;
	}
	return rows != NULL;
}

bool records_recover(const struct records *records, struct error *err)
{
	scoped_json *rows = interrupt_unfinished(records, err)
				    ? db_query(records->db, "kept_runs", NULL, DB_QUICK, err)
				    : NULL;
	scoped_json *wanted = json_object();
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		struct tenant *tenant = owner_of(records, row);

		json_object_set_new(wanted, json_get_text(row, "id"), json_true());
		if (tenant)
			tenant->stored_bytes += (uint64_t)db_integer(row, "output_bytes");
	}
	if (rows)
		blobs_keep_only(records->outputs, wanted);
	return rows != NULL;
}

/* It is the tenant's, since its message can quote file names and its console anything. */
char *record_seal_result(const struct tenant *tenant, const char *id,
			 const struct run_result *result)
{
	struct cipher_key key = cipher_derive(&tenant->key, "results");
	scoped_json *object = run_result_to_json(id, result);
	scoped_buf text = { 0 };

	json_add_to_buf(&text, object);
	return cipher_seal(&key, id, text.data, text.len);
}

static bool open_result(const struct tenant *tenant, const char *id, const char *sealed,
			struct run_result *result, struct error *err)
{
	struct cipher_key key = cipher_derive(&tenant->key, "results");
	scoped_buf text = { 0 };
	scoped_json *object = cipher_open(&key, id, sealed, &text)
				      ? json_parse_object(text.data, text.len, err)
				      : NULL;

	return (object && run_result_from_json(result, object)) ||
	       fail(err, "the stored result of %s is damaged", id);
}

json_t *records_row(const struct records *records, const struct tenant *tenant, const char *id,
		    struct error *err)
{
	json_t *params = json_pack("{so ss}", "run", json_text(id), "tenant", tenant->name);
	scoped_json *rows = db_query(records->db, "run", params, DB_QUICK, err);

	if (rows && json_array_size(rows) == 0)
		fail_unknown(id, err);
	return json_incref(json_array_get(rows, 0));
}

bool record_from_row(struct run_record *record, const struct tenant *tenant, const json_t *row,
		     struct error *err)
{
	const char *sealed = json_get_text(row, "sealed_result");

	*record = (struct run_record){
		.kept = is_kept(row),
		.returns_files = db_integer(row, "returns_files"),
		.finished = sealed || json_object_get(row, "ended_at"),
		.output_bytes = (uint64_t)db_integer(row, "output_bytes"),
	};
	record->interrupted = record->finished && !sealed;
	if (record->interrupted)
		run_result_set(
			&record->result, RUN_VM_FAILED,
			"the daemon died before the run's end was recorded, and took its VM along");
	return !sealed ||
	       open_result(tenant, json_get_text(row, "id"), sealed, &record->result, err);
}

/* Runs a query that deletes rows, and removes their outputs. Returns how many, or -1. */
static ssize_t forget(const struct records *records, const char *query, json_t *params,
		      struct error *err)
{
	scoped_json *rows = db_query(records->db, query, params, DB_ESSENTIAL, err);
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		struct tenant *tenant = owner_of(records, row);

		if (is_kept(row))
			blobs_remove(records->outputs, json_get_text(row, "id"));
		if (tenant)
			tenant->stored_bytes -= (uint64_t)db_integer(row, "output_bytes");
	}
	return rows ? (ssize_t)json_array_size(rows) : -1;
}

bool records_forget(const struct records *records, const struct tenant *tenant, const char *id,
		    struct error *err)
{
	json_t *params = json_pack("{so ss}", "run", json_text(id), "tenant", tenant->name);
	ssize_t count = forget(records, "forget_run", params, err);

	return count > 0 || (count == 0 && fail_unknown(id, err));
}

/* In batches, so that others get at the database in between. */
bool records_sweep(const struct records *records, int64_t before_wall_ms, struct error *err)
{
	ssize_t count;

	do
		count = forget(records, "forget_old_runs",
			       json_pack("{sI}", "before", before_wall_ms), err);
	while (count > 0);
	return count == 0;
}
