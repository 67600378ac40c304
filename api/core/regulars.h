/*
 * The callers who were identified lately, so that one who polls neither waits for the database nor
 * holds it up. Any revocation makes strangers of them all. Any thread may call.
 */
#pragma once

#include "api/core/keys.h"

struct regular {
	struct caller caller;
	uint64_t revocations; /* db_revocations(), from before it was looked up */
	int64_t expires_wall_ms;
};

struct regulars *regulars_new(void);
void regulars_free(struct regulars *regulars);

/* It may push another out. */
void regulars_add(struct regulars *regulars, const struct regular *regular);

/*
 * Fills in `caller`, if its `hash` is of one who has not expired, and `revocations` are the same.
 */
bool regulars_find(struct regulars *regulars, uint64_t revocations, struct caller *caller);
