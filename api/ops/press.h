/* A document that is printed once, and then lent to all who poll for it. Any thread may call. */
#pragma once

#include <stdatomic.h>

#include "api/ops/facts.h"

/* It never changes. */
struct edition {
	atomic_uint users;
	char etag[sizeof("\"0123456789abcdef\"")];
	struct buf text;
};

void edition_return(void *loan);

struct press {
	pthread_mutex_t lock; /* the rest starts zeroed */
	struct edition *latest;
	uint64_t version;
	struct event_cursor cursor;
	int64_t printed_us, rests_until_us;
};

void press_release(struct press *press);

/* What is to be printed: `version` and `cursor` were read together, before `print` is called. */
struct manuscript {
	uint64_t version;
	struct event_cursor cursor;
	void (*print)(void *context, struct buf *out);
	void *context;
	bool has_ages; /* then it is never behind, and is printed again as they grow */
};

/*
 * Lends the latest edition, which may be half a second behind. The manuscript's cursor is
 * moved back to match.
 */
struct edition *press_lend(struct press *press, struct manuscript *manuscript);
