/* The table of routes, and those that tell of the daemon as a whole. */
#include "api/v1/v1.h"

#include <sys/eventfd.h>
#include <time.h>

#include "api/v1/fields.h"
#include "api/v1/runs.h"

extern const char openapi_start[], openapi_end[];

static json_t *timestamp(int64_t ms)
{
	time_t seconds = ms / 1000;
	struct tm utc;
	char text[32];

	strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &utc));
	return json_sprintf("%s.%03dZ", text, (int)(ms % 1000));
}

static json_t *sandbox_to_json(const struct sandbox_info *info)
{
	return json_pack("{ss ss ss ss si si si so sI}", "id", info->id, "kind", "run", "state",
			 sandbox_state_name(info->state), "template", TEMPLATE_BASE, "cpus",
			 info->size.vcpus, "memory_mib", info->size.memory_mib, "disk_mib",
			 info->size.disk_mib, "created_at", timestamp(info->created_wall_ms),
			 "age_ms", (json_int_t)(now_ms() - info->created_at));
}

static bool list_sandboxes(struct exchange *exchange, struct error *err)
{
	const struct v1 *v1 = exchange->context;
	size_t count;
	scoped_heap struct sandbox_info *infos = sandboxes_list(v1->core->sandboxes, &count);
	json_t *list = json_array();

	(void)err;
	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, sandbox_to_json(&infos[i]));
	return reply_json(exchange, 200, json_pack("{so}", "sandboxes", list));
}

static json_t *jail_to_json(const struct jail_gap *gaps)
{
	json_t *missing = json_array();

	for (const struct jail_gap *gap = gaps; gap->feature; gap++)
		json_array_append_new(missing, json_pack("{ss so}", "feature", gap->feature,
							 "reason", json_text(gap->reason)));
	return json_pack("{sb so}", "complete", !gaps->feature, "missing", missing);
}

static bool get_status(struct exchange *exchange, struct error *err)
{
	const struct core *core = ((const struct v1 *)exchange->context)->core;
	const struct core_settings *settings = &core->settings;
	struct capacity limit = settings->capacity, used = admission_used(core->admission);
	json_t *capacity = json_pack("{sI sI sI sI sI sI}", "vms", limit.vms, "vms_used", used.vms,
				     "memory_mib", limit.memory_mib, "memory_mib_used",
				     used.memory_mib, "queue", limit.queue, "queued", used.queue);
	json_t *pool =
		json_pack("{sI si}", "size", settings->pool_size, "ready", pool_ready(core->pool));
	json_t *jail = jail_to_json(launcher_gaps(core->host.launcher));

	(void)err;
	return reply_json(exchange, 200,
			  json_pack("{ss ss so so so}", "version", MAYFLY_VERSION, "accel",
				    settings->emulated ? "emulated" : "kvm", "capacity", capacity,
				    "pool", pool, "jail", jail));
}

static bool shut_down(struct exchange *exchange, struct error *err)
{
	const struct v1 *v1 = exchange->context;
	scoped_json *body = exchange_json(exchange, err);
	bool force = false;

	if (!body || !fields_check(body, (const char *[]){ "force", NULL }, err) ||
	    !field_flag(body, "force", &force, err))
		return false;
	core_close(v1->core, force);
	eventfd_write(v1->shutdown_fd, 1);
	return reply_json(exchange, 202, json_object());
}

static bool get_openapi(struct exchange *exchange, struct error *err)
{
	(void)err;
	return reply_static(exchange, "application/yaml", openapi_start,
			    (uintptr_t)openapi_end - (uintptr_t)openapi_start);
}

const struct route v1_routes[] = {
	{ "POST", "/v1/runs", runs_create, runs_take_piece },
	{ "DELETE", "/v1/runs/{id}", runs_cancel, NULL },
	{ "POST", "/v1/runs/{id}/signal", runs_signal, NULL },
	{ "GET", "/v1/sandboxes", list_sandboxes, NULL },
	{ "GET", "/v1/status", get_status, NULL },
	{ "POST", "/v1/shutdown", shut_down, NULL },
	{ "GET", "/v1/openapi.yaml", get_openapi, NULL },
	{ 0 },
};
