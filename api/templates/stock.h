/*
 * The templates that come with Mayfly, which all tenants share. The host builds their images, and
 * all but the base's may appear while the daemon runs. Any thread may call.
 */
#pragma once

#include "api/core/pool.h"
#include "api/core/snapshots.h"

bool stock_has_name(const char *name);

/*
 * Keeps `pool_size` clones of the base ready, as many with each standby that has been used, and one
 * of whatever else has been.
 */
struct stock *stock_open(const struct machine_host *host, struct pool *pool, const char *home,
			 unsigned pool_size, struct error *err);
void stock_close(struct stock *stock);

/* `name` must be a stock one. ERROR_CONFLICT if its image has not been built. */
struct stock_item *stock_find(struct stock *stock, const char *name, struct error *err);

/* Its kernel and agent are those of every VM that boots. */
const struct template *stock_base(const struct stock *stock);

const struct template *stock_item_template(const struct stock_item *item);

/* A paused VM that nobody has used: from the pool if it has one of this size, or else a new one. */
struct machine *stock_item_clone(struct stock_item *item, struct clone_order *order,
				 struct error *err);
