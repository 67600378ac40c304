#include "api/ops/routes.h"

#include "api/core/turns.h"
#include "api/lasting/drain.h"
#include "api/ops/cards.h"
#include "api/ops/events.h"
#include "api/ops/metrics.h"
#include "api/ops/polls.h"
#include "api/v1/fields.h"

/* A path may hold a tenant's names of files, so only its pattern is logged. */
void ops_note_answer(const struct exchange *exchange, const struct route *route, int64_t took_us)
{
	const struct monitor *monitor = monitor_of(exchange);

	traffic_note(monitor->traffic, route, exchange->status, took_us);
	if (!monitor->logs_requests)
		return;

	const struct log_field fields[] = {
		{ "method", .text = route ? route->method : "" },
		{ "route", .text = route ? route->pattern : "" },
		{ "status", .number = exchange->status },
		{ "ms", .number = (double)took_us / 1000 },
		{ "actor", .text = exchange->actor ?: "" },
		{ "tenant", .text = exchange->tenant ?: "" },
		{ 0 },
	};

	log_event("request", fields);
}

/* It passes through the locks that every run needs, so a daemon that is stuck does not answer. */
static bool get_health(struct exchange *exchange, struct error *err)
{
	(void)err;
	admission_used(core_of(exchange)->admission);
	sandboxes_at_rest(core_of(exchange)->sandboxes);
	return reply_json(exchange, 200, json_object());
}

bool ops_is_ready(struct core *core, struct error *err)
{
	return admission_is_open(core->admission, err) && ledger_can_write(core->ledger, err);
}

static bool get_readiness(struct exchange *exchange, struct error *err)
{
	return ops_is_ready(core_of(exchange), err) && reply_json(exchange, 200, json_object());
}

static bool get_console(struct exchange *exchange, struct error *err)
{
	scoped_buf console = { 0 };

	if (!cards_console(monitor_of(exchange), caller_of(exchange)->scope, exchange->params[0],
			   &console, err))
		return false;

	json_t *reply = json_object();

	monitor_note_watcher(monitor_of(exchange));
	json_set_bytes(reply, "console", buf_text(&console), console.len);
	return reply_json(exchange, 200, reply);
}

static bool get_drain(struct exchange *exchange, struct error *err)
{
	(void)err;
	return reply_json(exchange, 200, drain_report(core_of(exchange)->drain));
}

static bool begin_drain(struct exchange *exchange, struct error *err)
{
	scoped_json *body = fields_of_body(exchange, FIELDS("sandboxes"), err);
	struct drain *drain = core_of(exchange)->drain;
	bool waits = false;

	if (!body || !field_choice(body, "sandboxes", "pause", "wait", &waits, err) ||
	    !drain_begin(drain, !waits, err))
		return false;
	access_audit(exchange, NULL, "daemon.drain", waits ? "wait" : "pause");
	log_line("draining: no VM is started, and sandboxes are %s", waits ? "awaited" : "paused");
	return reply_json(exchange, 202, drain_report(drain));
}

static bool undo_drain(struct exchange *exchange, struct error *err)
{
	struct drain *drain = core_of(exchange)->drain;

	if (drain_is_on(drain)) {
		drain_undo(drain);
		access_audit(exchange, NULL, "daemon.drain", "undo");
		log_line("the drain is undone");
	}
	return get_drain(exchange, err);
}

/* A console has a tenant's words, which a key for dashboards is never shown. */
const struct route ops_routes[] = {
	{ "GET", "/v1/vms", polls_vms, .access = FOR_ALL_ROLES },
	{ "GET", "/v1/vms/{id}/console", get_console, .access = FOR_RUNNERS },
	{ "GET", "/v1/runs", polls_runs, .access = FOR_ALL_ROLES },
	{ "GET", "/v1/history", polls_history, .access = FOR_ALL_ROLES },
	{ "GET", "/v1/events", events_follow, .access = FOR_ALL_ROLES },

	{ "POST", "/v1/drain", begin_drain, .access = FOR_OPERATORS },
	{ "GET", "/v1/drain", get_drain, .access = FOR_OPERATORS },
	{ "DELETE", "/v1/drain", undo_drain, .access = FOR_OPERATORS },

	{ "GET", "/metrics", metrics_get, .access = FOR_ALL_ROLES },
	{ "GET", "/healthz", get_health, .access = FOR_ANYBODY },
	{ "GET", "/readyz", get_readiness, .access = FOR_ANYBODY },
	{ 0 },
};
