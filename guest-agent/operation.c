#include "guest-agent/operation.h"

#include "common/agent_protocol.h"
#include "guest-agent/command_ops.h"
#include "guest-agent/file_ops.h"
#include "guest-agent/identity.h"
#include "guest-agent/network.h"
#include "guest-agent/port.h"
#include "guest-agent/run.h"
#include "guest-agent/standby.h"
#include "guest-agent/usage.h"
#include "guest-agent/watch_ops.h"
#include "guest-agent/workspace/workspace.h"

bool operation_flag(const struct operation *op, const char *key)
{
	return json_is_true(json_object_get(op->request, key));
}

int64_t operation_number(const struct operation *op, const char *key)
{
	return json_integer_value(json_object_get(op->request, key));
}

bool operation_send_item(struct operation *op, json_t *item, struct error *err)
{
	scoped_json *owned = item;

	return frame_write_json(op->sock, FRAME_ITEM, owned, WAIT_FOREVER, err);
}

bool operation_send_items(struct operation *op, json_t *items, struct error *err)
{
	scoped_json *owned = items;
	json_t *item;
	size_t i;

	json_array_foreach(owned, i, item)
		if (!operation_send_item(op, json_incref(item), err))
			return false;
	return true;
}

static bool do_ping(struct operation *op, struct error *err)
{
	(void)op;
	(void)err;
	return true;
}

static bool do_configure(struct operation *op, struct error *err)
{
	const char *hostname = json_get_text(op->request, "hostname");

	environment_add(&op->agent->environment, json_object_get(op->request, "env"));
	defaults_set(&op->agent->defaults, json_object_get(op->request, "defaults"));
	return !hostname || identity_set(hostname, err);
}

static bool do_freeze(struct operation *op, struct error *err)
{
	return processes_freeze(op->agent->processes, true, err) &&
	       (!operation_flag(op, "trim") || system_trim_disk(&op->agent->system, err)) &&
	       system_freeze_disk(&op->agent->system, err);
}

/* The programs go on even if the name was refused. */
static bool do_thaw(struct operation *op, struct error *err)
{
	system_thaw_disk(&op->agent->system);

	bool is_named = do_configure(op, err);

	return processes_freeze(op->agent->processes, false, err) && is_named;
}

static bool do_signal(struct operation *op, struct error *err)
{
	return processes_signal(op->agent->processes, operation_number(op, "process"),
				(int)operation_number(op, "signal"), err);
}

static const struct operation_kind own_operations[] = {
	{ "run", run_perform },
	{ "standby", standby_start },
	{ "signal", do_signal },
	{ "ping", do_ping },
	{ "configure", do_configure },
	{ "freeze", do_freeze },
	{ "thaw", do_thaw },
	{ "usage", usage_report },
	{ "connect", port_connect },
	{ "workspace", guest_workspace_attach },
	{ "workspace_changes", guest_workspace_send_changes },
	{ 0 },
};

static const struct operation_kind *find_kind(const char *name)
{
	static const struct operation_kind *const tables[] = { own_operations, command_operations,
							       file_operations, watch_operations };

	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		for (const struct operation_kind *kind = tables[i]; kind->name; kind++)
			if (streq(name, kind->name))
				return kind;
	return NULL;
}

static bool refresh(struct agent *agent, const json_t *request, struct error *err)
{
	const json_t *network = json_object_get(request, "network");
	bool has_link = json_is_object(network);

	mirrors_refresh(&agent->mirrors, has_link ? network : NULL, &agent->environment);
	if (network)
		network_await_link(has_link);
	return system_refresh(&agent->system, request, err);
}

static bool perform(struct operation *op, struct error *err)
{
	struct frame frame;
	const char *name;
	int version;

	if (!frame_read(op->reader, &frame, WAIT_FOREVER, err))
		return false;
	op->request = frame.type == FRAME_REQUEST ? frame_json(&frame, err) : NULL;
	if (json_unpack(op->request, "{si ss}", "version", &version, "op", &name) < 0)
		return fail(err, "the request is malformed");
	if (version != AGENT_PROTOCOL_VERSION)
		return fail(err, "the agent speaks version %d, not %d", AGENT_PROTOCOL_VERSION,
			    version);

	const struct operation_kind *kind = find_kind(name);

	if (!kind)
		return fail(err, "the agent has no operation \"%s\"", name);
	defaults_apply(&op->agent->defaults, op->request);
	return refresh(op->agent, op->request, err) && kind->perform(op, err);
}

static void operation_release(struct operation *op)
{
	if (op->process)
		process_free(op->process);
	buf_release(&op->held);
	json_decref(op->request);
	frame_reader_free(op->reader);
	close(op->sock);
}

void operation_serve(struct agent *agent, int sock)
{
	struct operation op = { .agent = agent, .sock = sock, .reader = frame_reader_new(sock) };
	scoped_json *answer = json_object();
	struct error err;

	if (!perform(&op, &err))
		json_object_update_new(answer,
				       json_pack("{so ss*}", "error", json_text(err.message),
						 "kind", agent_kind_name(err.kind)));
	frame_add_json(&op.held, FRAME_DONE, answer);
	io_write(sock, op.held.data, op.held.len, WAIT_FOREVER, &err);
	operation_release(&op);
}
