/* What is remembered of each run, until a while after its end. Any thread may call. */
#pragma once

#include "api/core/run_result.h"
#include "api/core/tenants.h"
#include "api/store/blobs.h"

struct records {
	struct db *db;
	struct tenants *tenants;
	struct blobs *outputs; /* of kept runs, by their ids */
};

struct run_record {
	bool kept, returns_files;

	/* The rest means nothing until it is finished. */
	bool finished;
	bool interrupted; /* by the daemon's death, so its output may stop within a frame */
	uint64_t output_bytes;
	struct run_result result;
};

/* At the start: ends the runs that the last daemon did not, and counts what tenants have stored. */
bool records_recover(const struct records *records, struct error *err);

/* A result as it is stored. The caller frees it. */
char *record_seal_result(const struct tenant *tenant, const char *id,
			 const struct run_result *result);

/* A run's row. Another tenant's is ERROR_NOT_FOUND. */
json_t *records_row(const struct records *records, const struct tenant *tenant, const char *id,
		    struct error *err);
bool record_from_row(struct run_record *record, const struct tenant *tenant, const json_t *row,
		     struct error *err);

/* Forgets a finished run and its output. */
bool records_forget(const struct records *records, const struct tenant *tenant, const char *id,
		    struct error *err);

/* The same for all that ended before then. */
bool records_sweep(const struct records *records, int64_t before_wall_ms, struct error *err);
