#include "api/v1/reports.h"

#include "api/core/books.h"
#include "api/lasting/drain.h"
#include "api/templates/stock.h"
#include "api/v1/access.h"
#include "api/v1/fields.h"
#include "api/v1/times.h"

static json_t *jail_to_json(const struct jail_gap *gaps)
{
	json_t *missing = json_array();

	for (const struct jail_gap *gap = gaps; gap->feature; gap++)
		json_array_append_new(missing, json_pack("{ss so}", "feature", gap->feature,
							 "reason", json_text(gap->reason)));
	return json_pack("{sb so}", "complete", !gaps->feature, "missing", missing);
}

static json_t *host_to_json(const struct core *core)
{
	struct capacity limit = core->settings.capacity, used = admission_used(core->admission);
	struct pool_level pool = pool_level(core->pool);
	json_t *capacity = json_pack("{sI sI sI sI sI sI}", "vms", limit.vms, "vms_used", used.vms,
				     "memory_mib", limit.memory_mib, "memory_mib_used",
				     used.memory_mib, "queue", limit.queue, "queued", used.queue);

	return json_pack("{so s{si si} so}", "capacity", capacity, "pool", "size", pool.size,
			 "ready", pool.ready, "jail",
			 jail_to_json(launcher_gaps(core->host.launcher)));
}

/* How busy the host is, and how well jailed, would tell a tenant about its neighbours. */
bool reports_status(struct exchange *exchange, struct error *err)
{
	const struct core *core = core_of(exchange);
	const struct v1 *v1 = exchange->context;
	json_t *status = json_pack("{ss ss* ss}", "version", MAYFLY_VERSION, "url", v1->url,
				   "accel", core->settings.emulated ? "emulated" : "kvm");

	(void)err;
	if (drain_is_on(core->drain))
		json_object_set_new(status, "draining", json_true());
	if (!caller_of(exchange)->scope)
		json_object_update_new(status, host_to_json(core));
	return reply_json(exchange, 200, status);
}

/* NULL for all. Those who see all may also name one that has been deleted: it still has a bill. */
static bool query_tenant(const struct exchange *exchange, const json_t *query, const char **name,
			 struct error *err)
{
	const struct tenant *scope = caller_of(exchange)->scope;

	*name = scope ? scope->name : NULL;
	return field_text(query, "tenant", name, err) &&
	       (!*name || tenants_check_name("tenant", *name, err)) &&
	       (!scope || access_tenant(exchange, *name, err));
}

static bool query_time(const json_t *query, const char *key, int64_t *ms, struct error *err)
{
	const char *text = NULL;

	return field_text(query, key, &text, err) &&
	       (!text || time_parse(text, ms) ||
		fail_as(err, ERROR_INVALID,
			"\"%s\" must be like 2026-12-01 or 2026-12-01T09:30:00Z", key));
}

static json_t *usage_to_json(const json_t *row)
{
	return json_pack("{ss sI sf sf}", "tenant", json_get_text(row, "tenant"), "runs",
			 db_integer(row, "runs"), "cpu_seconds",
			 (double)db_integer(row, "cpu_ms") / 1000, "mib_seconds",
			 (double)db_integer(row, "mib_ms") / 1000);
}

bool reports_usage(struct exchange *exchange, struct error *err)
{
	scoped_json *query = exchange_query(exchange);
	int64_t to = wall_ms() + 1, from = books_month_start(to);
	const char *tenant;

	if (!fields_check(query, FIELDS("tenant", "from", "to"), err) ||
	    !query_tenant(exchange, query, &tenant, err) ||
	    !query_time(query, "from", &from, err) || !query_time(query, "to", &to, err))
		return false;
	if (from > to)
		return fail_as(err, ERROR_INVALID, "\"from\" is later than \"to\"");

	scoped_json *rows = books_usage(core_of(exchange)->db, tenant, from, to, err);

	for (size_t i = 0; i < json_array_size(rows); i++)
		json_array_set_new(rows, i, usage_to_json(json_array_get(rows, i)));
	return rows && reply_json(exchange, 200,
				  json_pack("{so so sO}", "from", time_to_json(from), "to",
					    time_to_json(to), "usage", rows));
}

bool reports_audit(struct exchange *exchange, struct error *err)
{
	scoped_json *query = exchange_query(exchange);
	uint64_t after = 0, limit = AUDIT_PAGE_DEFAULT;
	const char *tenant;

	if (!fields_check(query, FIELDS("tenant", "after", "limit"), err) ||
	    !query_tenant(exchange, query, &tenant, err) ||
	    !query_count(query, "after", 0, INT64_MAX, &after, err) ||
	    !query_count(query, "limit", 1, AUDIT_PAGE_MAX, &limit, err))
		return false;

	const struct core *core = core_of(exchange);
	json_t *events =
		books_events(core->db, core->tenants, tenant, (int64_t)after, (int64_t)limit, err);

	for (size_t i = 0; i < json_array_size(events); i++) {
		json_t *event = json_array_get(events, i);

		time_rewrite(event, "at");
		/* A guest chose those words, so they may hold its tenant's data. */
		if (caller_of(exchange)->role == ROLE_DASHBOARD)
			json_object_del(event, "detail");
	}
	return events && reply_json(exchange, 200, json_pack("{so}", "events", events));
}
