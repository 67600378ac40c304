#include "api/templates/stock.h"

#include <string.h>

#include "common/log.h"

#define STANDBY_RETRY MINUTES(1)

/* The clones of one snapshot of the usual size. Here and below, each pointer is set once. */
struct line {
	struct stock_item *item;
	enum standby standby;
	struct rack *_Atomic rack;
};

struct stock_item {
	struct stock *stock;
	struct template *_Atomic template;
	struct line line[STANDBY_COUNT];
	_Atomic int64_t no_standby_until;
};

struct stock {
	const struct machine_host *host;
	struct pool *pool;
	unsigned pool_size;
	struct snapshots *snapshots;
	pthread_mutex_t opening;
	struct stock_item item[STOCK_COUNT]; /* the base is the first */
};

DEFINE_SCOPED(stock, stock_close);

bool stock_has_name(const char *name)
{
	return stock_named(name) != NULL;
}

static struct machine *make_usual(void *context, struct error *err)
{
	const struct line *line = context;
	struct clone_order order = { TEMPLATE_USUAL_SIZE, line->standby, .client_fd = -1 };

	return snapshots_clone(line->item->stock->snapshots, line->item->template, &order, err);
}

static void keep_ready(struct line *line)
{
	struct stock *stock = line->item->stock;
	unsigned count = line->item == stock->item ? stock->pool_size : MIN(stock->pool_size, 1);
	scoped_lock(&stock->opening);

	if (!line->rack)
		line->rack = rack_new(stock->pool, count, make_usual, line);
}

struct stock *stock_open(const struct machine_host *host, struct pool *pool, const char *home,
			 unsigned pool_size, struct error *err)
{
	scoped_heap char *snapshot_dir = xasprintf("%s/snapshots", home);
	scoped(stock) *stock = NEW(struct stock);
	struct error not_built;

	*stock = (struct stock){ host, pool, pool_size, .opening = PTHREAD_MUTEX_INITIALIZER };
	for (size_t i = 0; i < STOCK_COUNT; i++) {
		stock->item[i].stock = stock;
		for (enum standby j = 0; j < STANDBY_COUNT; j++)
			stock->item[i].line[j] = (struct line){ &stock->item[i], j, NULL };
		stock->item[i].template =
			template_open(host, &stock_names[i], i == 0 ? err : &not_built);
	}
	if (!stock_base(stock))
		return NULL;
	stock->snapshots = snapshots_open(snapshot_dir, stock_base(stock), err);
	if (!stock->snapshots)
		return NULL;
	keep_ready(&stock->item[0].line[STANDBY_NONE]);
	return take(stock);
}

void stock_close(struct stock *stock)
{
	for (struct stock_item *item = stock->item; item < stock->item + STOCK_COUNT; item++) {
		for (enum standby i = 0; i < STANDBY_COUNT; i++)
			if (item->line[i].rack)
				rack_free(item->line[i].rack);
		if (item->template)
			template_free(item->template);
	}
	if (stock->snapshots)
		snapshots_free(stock->snapshots);
	free(stock);
}

struct stock_item *stock_find(struct stock *stock, const char *name, struct error *err)
{
	struct stock_item *item = &stock->item[stock_named(name) - stock_names];

	if (item->template)
		return item;

	scoped_lock(&stock->opening);

	if (!item->template)
		item->template = template_open(stock->host, stock_named(name), err);
	return item->template ? item : NULL;
}

const struct template *stock_base(const struct stock *stock)
{
	return stock->item[0].template;
}

const struct template *stock_item_template(const struct stock_item *item)
{
	return item->template;
}

static struct machine *clone_as_ordered(struct stock_item *item, struct clone_order *order,
					struct error *err)
{
	struct line *line = &item->line[order->standby];
	bool is_usual = memcmp(&order->size, &TEMPLATE_USUAL_SIZE, sizeof(order->size)) == 0;
	struct machine *machine = is_usual && line->rack ? rack_take(line->rack) : NULL;

	if (!machine)
		machine = snapshots_clone(item->stock->snapshots, item->template, order, err);
	if (machine && is_usual && !line->rack)
		keep_ready(line);
	return machine;
}

/* A standby only saves time, so a run goes without if, say, the disk has no room for it. */
struct machine *stock_item_clone(struct stock_item *item, struct clone_order *order,
				 struct error *err)
{
	order->standby = now_ms() < item->no_standby_until
				 ? STANDBY_NONE
				 : template_fit_standby(item->template, order->standby);

	struct machine *machine = clone_as_ordered(item, order, err);

	if (machine || !order->standby || err->kind == ERROR_CANCELLED)
		return machine;
	log_line("interpreters start afresh for a while: %s", err->message);
	item->no_standby_until = now_ms() + STANDBY_RETRY;
	order->standby = STANDBY_NONE;
	return clone_as_ordered(item, order, err);
}
