/* Firecracker's API: which calls there are, when each may come, and what it does. */
#pragma once

#include "api/firecracker/instance.h"

struct call {
	const char *method, *path;
	const struct buf *body;
};

/*
 * The caller holds the instance's lock. `*answer` starts NULL, and stays so if the call has none.
 */
bool endpoints_serve(struct instance *instance, const struct call *call, json_t **answer,
		     struct error *err);
