#include "api/core/regulars.h"

#include <string.h>

#include "common/clock.h"

#define SEATS 1021 /* a prime, so that every digit of a hash has a say */

struct regulars {
	pthread_mutex_t lock;
	struct regular seat[SEATS];
};

struct regulars *regulars_new(void)
{
	struct regulars *regulars = NEW(struct regulars);

	pthread_mutex_init(&regulars->lock, NULL);
	return regulars;
}

void regulars_free(struct regulars *regulars)
{
	free(regulars);
}

static struct regular *seat_of(struct regulars *regulars, const struct caller *caller)
{
	uint64_t digits;

	memcpy(&digits, caller->hash, sizeof(digits));
	return &regulars->seat[digits % SEATS];
}

void regulars_add(struct regulars *regulars, const struct regular *regular)
{
	scoped_lock(&regulars->lock);

	*seat_of(regulars, &regular->caller) = *regular;
}

bool regulars_find(struct regulars *regulars, uint64_t revocations, struct caller *caller)
{
	scoped_lock(&regulars->lock);
	const struct regular *regular = seat_of(regulars, caller);

	if (!streq(regular->caller.hash, caller->hash) || regular->revocations != revocations ||
	    wall_ms() >= regular->expires_wall_ms)
		return false;
	*caller = regular->caller;
	return true;
}
