#include "api/firecracker/endpoints.h"

#include <string.h>

#include "api/firecracker/bounds.h"
#include "api/firecracker/shapes.h"
#include "api/firecracker/snapshot.h"
#include "api/firecracker/tuning.h"

#define ALWAYS (NOT_STARTED | STARTED)

struct request {
	struct instance *instance;
	enum vmm_device_kind kind;
	const char *id; /* from the path, or NULL */
	json_t *body;
};

static bool check_state(const struct instance *instance, unsigned states, const char *what,
			struct error *err)
{
	if (instance->state & states)
		return true;
	if (instance->state == NOT_STARTED)
		return fail_as(err, ERROR_CONFLICT,
			       "%s is not supported before starting the microVM", what);
	if (states == PAUSED)
		return fail_as(err, ERROR_CONFLICT, "%s needs a paused VM; PATCH /vm first", what);
	return fail_as(err, ERROR_CONFLICT, "%s is not supported after starting the microVM", what);
}

static json_t *get_info(const struct request *request, struct error *err)
{
	static const char *const names[] = {
		[NOT_STARTED] = "Not started", [RUNNING] = "Running", [PAUSED] = "Paused"
	};

	(void)err;
	return json_pack("{s:s, s:s, s:s, s:s}", "id", request->instance->journal.id, "state",
			 names[request->instance->state], "vmm_version", FIRECRACKER_VERSION,
			 "app_name", "Mayfly");
}

static json_t *get_version(const struct request *request, struct error *err)
{
	(void)request;
	(void)err;
	return json_pack("{s:s}", "firecracker_version", FIRECRACKER_VERSION);
}

static json_t *get_config(const struct request *request, struct error *err)
{
	(void)err;
	return blueprint_json(request->instance->blueprint);
}

static json_t *get_machine(const struct request *request, struct error *err)
{
	(void)err;
	return json_incref(request->instance->blueprint->machine);
}

static json_t *get_balloon(const struct request *request, struct error *err)
{
	const struct blueprint *blueprint = request->instance->blueprint;
	int place = blueprint_find(blueprint, VMM_DEVICE_BALLOON, NULL, err);

	return place < 0 ? NULL : json_incref(blueprint->device[place]->settings);
}

static json_t *get_statistics(const struct request *request, struct error *err)
{
	return tuning_balloon_statistics(request->instance, err);
}

static bool put_machine(const struct request *request, struct error *err)
{
	return blueprint_set_machine(request->instance->blueprint, request->body, err);
}

/* It has no shape of its own: what counts is the shape of the result. */
static bool patch_machine(const struct request *request, struct error *err)
{
	struct blueprint *blueprint = request->instance->blueprint;
	scoped_json *merged = shape_merged(blueprint->machine, request->body);
	scoped_json *settings = shape_check(machine_shape, merged, NULL, err);

	if (json_object_size(request->body) == 0)
		return fail_as(err, ERROR_INVALID, "the patch is empty");
	return settings && blueprint_set_machine(blueprint, settings, err);
}

static bool put_boot_source(const struct request *request, struct error *err)
{
	return blueprint_set_boot_source(request->instance->blueprint, request->body, err);
}

static bool put_device(const struct request *request, struct error *err)
{
	return blueprint_set_device(request->instance->blueprint, request->kind, request->body,
				    err);
}

static bool patch_device(const struct request *request, struct error *err)
{
	return tuning_patch(request->instance, request->kind, request->id, request->body, err);
}

static bool put_logger(const struct request *request, struct error *err)
{
	return journal_set_logger(&request->instance->journal, request->body, err);
}

static bool put_metrics(const struct request *request, struct error *err)
{
	return journal_set_metrics(&request->instance->journal, request->body, err);
}

static bool put_serial(const struct request *request, struct error *err)
{
	const char *path = json_get_text(request->body, "serial_out_path");
	int fd = path ? open_outlet(path, err) : -1;

	if (path && fd < 0)
		return false;
	close_fd(&request->instance->serial_fd);
	request->instance->serial_fd = fd;
	return true;
}

static bool put_action(const struct request *request, struct error *err)
{
	static const struct action {
		const char *name;
		unsigned states;
		bool (*perform)(struct instance *instance, struct error *err);
	} actions[] = {
		{ "InstanceStart", NOT_STARTED, instance_boot },
		{ "SendCtrlAltDel", STARTED, instance_ctrl_alt_del },
		{ "FlushMetrics", STARTED, instance_flush_metrics },
	};
	const struct action *action = actions;

	while (!shape_says(request->body, "action_type", action->name))
		action++;
	return check_state(request->instance, action->states, action->name, err) &&
	       action->perform(request->instance, err);
}

static bool patch_vm(const struct request *request, struct error *err)
{
	return shape_says(request->body, "state", "Paused")
		       ? instance_pause(request->instance, err)
		       : instance_resume(request->instance, err);
}

static bool create_snapshot(const struct request *request, struct error *err)
{
	return snapshot_create(request->instance, request->body, err);
}

static bool load_snapshot(const struct request *request, struct error *err)
{
	return snapshot_load(request->instance, request->body, err);
}

#define GET(path, when, function) \
	{ \
		"GET", path, .states = (when), .get = (function) \
	}
#define PUT(path, when, ...) \
	{ \
		"PUT", path, .states = (when), .change = __VA_ARGS__ \
	}
#define PATCH(path, when, ...) \
	{ \
		"PATCH", path, .states = (when), .change = __VA_ARGS__ \
	}

static const struct endpoint {
	const char *method;
	const char *path; /* if that of a device ends with a slash, an id follows */
	json_t *(*get)(const struct request *request, struct error *err);
	bool (*change)(const struct request *request, struct error *err);
	const struct field *shape;
	enum vmm_device_kind kind;
	unsigned states;
} endpoints[] = {
	GET("/", ALWAYS, get_info),
	GET("/version", ALWAYS, get_version),
	GET("/vm/config", ALWAYS, get_config),
	GET("/machine-config", ALWAYS, get_machine),
	GET("/balloon", ALWAYS, get_balloon),
	GET("/balloon/statistics", STARTED, get_statistics),

	PUT("/logger", NOT_STARTED, put_logger, logger_shape),
	PUT("/metrics", NOT_STARTED, put_metrics, metrics_shape),
	PUT("/serial", NOT_STARTED, put_serial, serial_shape),
	PUT("/machine-config", NOT_STARTED, put_machine, machine_shape),
	PUT("/boot-source", NOT_STARTED, put_boot_source, boot_source_shape),
	PUT("/drives/", NOT_STARTED, put_device, drive_shape, VMM_DEVICE_DRIVE),
	PUT("/network-interfaces/", NOT_STARTED, put_device, interface_shape, VMM_DEVICE_TAP),
	PUT("/vsock", NOT_STARTED, put_device, vsock_shape, VMM_DEVICE_VSOCK),
	PUT("/entropy", NOT_STARTED, put_device, entropy_shape, VMM_DEVICE_ENTROPY),
	PUT("/balloon", NOT_STARTED, put_device, balloon_shape, VMM_DEVICE_BALLOON),
	PUT("/actions", ALWAYS, put_action, action_shape),
	PUT("/snapshot/create", PAUSED, create_snapshot, snapshot_create_shape),
	PUT("/snapshot/load", NOT_STARTED, load_snapshot, snapshot_load_shape),

	PATCH("/machine-config", NOT_STARTED, patch_machine),
	PATCH("/drives/", STARTED, patch_device, drive_patch_shape, VMM_DEVICE_DRIVE),
	PATCH("/network-interfaces/", STARTED, patch_device, interface_patch_shape, VMM_DEVICE_TAP),
	PATCH("/balloon", ALWAYS, patch_device, balloon_patch_shape, VMM_DEVICE_BALLOON),
	PATCH("/balloon/statistics", ALWAYS, patch_device, statistics_patch_shape,
	      VMM_DEVICE_BALLOON),
	PATCH("/vm", STARTED, patch_vm, vm_shape),
};

static const struct {
	const char *prefix, *feature;
} refusals[] = {
	{ "/mmds", MMDS },
	{ "/cpu-config", CPU_TEMPLATES },
	{ "/pmem", PMEM },
	{ "/hotplug", MEMORY_HOTPLUG },
	{ "/balloon/hinting", FREE_PAGE_HINTING },
};

static bool takes_id(const struct endpoint *endpoint)
{
	return endpoint->change && ends_with(endpoint->path, "/");
}

static const struct endpoint *find(const struct call *call, struct error *err)
{
	for (const struct endpoint *at = endpoints; at < endpoints + ARRAY_LEN(endpoints); at++)
		if (streq(call->method, at->method) &&
		    (takes_id(at) ? starts_with : streq)(call->path, at->path))
			return at;
	fail_as(err, ERROR_NOT_FOUND, "there is no call %.20s %.300s", call->method, call->path);
	for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
		if (starts_with(call->path, refusals[i].prefix))
			refuse_feature(refusals[i].feature, err);
	return NULL;
}

static bool check_id(const struct request *request, struct error *err)
{
	const char *field = device_types[request->kind].id_field;

	if (request->id[strspn(request->id, LETTERS_AND_DIGITS "_")])
		return fail_as(err, ERROR_INVALID,
			       "an id may have only letters, digits and underscores");
	return shape_says(request->body, field, request->id) ||
	       fail_as(err, ERROR_INVALID, "the id in the path is not the body's \"%s\"", field);
}

static json_t *read_body(const struct endpoint *endpoint, const struct buf *text, struct error *err)
{
	if (text->len == 0) {
		fail_as(err, ERROR_INVALID, "a %s needs a JSON body", endpoint->method);
		return NULL;
	}

	scoped_json *body = json_parse_object(text->data, text->len, err);

	return body && endpoint->shape ? shape_check(endpoint->shape, body, NULL, err) : take(body);
}

bool endpoints_serve(struct instance *instance, const struct call *call, json_t **answer,
		     struct error *err)
{
	const struct endpoint *endpoint = find(call, err);

	if (!endpoint)
		return false;

	scoped_heap char *name = xasprintf("%s %.300s", call->method, call->path);
	scoped_json *body = endpoint->change ? read_body(endpoint, call->body, err) : NULL;
	struct request request = { instance, endpoint->kind,
				   takes_id(endpoint) ? call->path + strlen(endpoint->path) : NULL,
				   body };

	if (endpoint->get && call->body->len > 0)
		return fail_as(err, ERROR_INVALID, "a GET takes no body");
	if ((endpoint->change && !body) || (request.id && !check_id(&request, err)) ||
	    !check_state(instance, endpoint->states, name, err))
		return false;
	if (endpoint->get)
		*answer = endpoint->get(&request, err);
	return endpoint->change ? endpoint->change(&request, err) : *answer != NULL;
}
