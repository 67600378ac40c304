/* Counts and times the replies of each route. Any thread may call. */
#pragma once

#include "api/http/router.h"
#include "api/ops/exposition.h"

struct traffic *traffic_new(void);
void traffic_free(struct traffic *traffic);

/* `route` is NULL for a request that had none. No label comes from the request itself. */
void traffic_note(struct traffic *traffic, const struct route *route, unsigned status,
		  int64_t took_us);

void traffic_expose(struct traffic *traffic, struct exposition *out);
