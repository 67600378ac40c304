/* The JSON of POST /v1/runs, on its way in and out. */
#pragma once

#include "api/core/run.h"

struct run_request {
	struct run_spec spec;
	json_t *files; /* the inline ones, all checked; or NULL */
};

/* Checks everything, before any VM is spent on it. `request` starts zeroed; release it either way.
 */
bool run_request_parse(struct run_request *request, const struct buf *text, bool streams_input,
		       struct error *err);
void run_request_release(struct run_request *request);

/* False once the VM takes no more. */
bool run_request_put_files(const struct run_request *request, struct run *run);

/* A result, without output and files. */
json_t *run_result_to_json(const char *id, const struct run_result *result);
