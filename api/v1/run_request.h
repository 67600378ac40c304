/* The JSON of POST /v1/runs. */
#pragma once

#include "api/core/run.h"

struct run_request {
	struct run_spec spec;
	bool detach;
	bool prestarted;
	json_t *files; /* the inline ones, all checked; or NULL */
};

/*
 * Checks everything, before any VM is spent on it. `request` starts zeroed; release it either way.
 */
bool run_request_parse(struct run_request *request, const struct buf *text, bool is_framed,
		       struct error *err);
void run_request_release(struct run_request *request);

/* Only the program, its "env" and its "secrets", from an object whose fields have been checked. */
bool run_request_parse_command(struct run_spec *spec, const json_t *object, struct error *err);

/* Only "env" and "secrets", or only "template", "packages", the size and "workspace". */
bool run_request_parse_variables(struct run_spec *spec, const json_t *object, struct error *err);
bool run_request_parse_vm(struct run_spec *spec, const json_t *object, struct error *err);

/* Puts the inline files, and lets go of them. False once the VM takes no more. */
bool run_request_put_files(struct run_request *request, struct run *run);
