#include "api/core/agent_client.h"

#include <sys/socket.h>

#include "common/agent_protocol.h"

#define RETRY_SHARE 32 /* of the time so far */
#define OUTPUT_QUOTED_BYTES 600

json_t *agent_request(const char *op)
{
	return json_pack("{si ss}", "version", AGENT_PROTOCOL_VERSION, "op", op);
}

void agent_request_refresh(json_t *request, const struct vm_size *size)
{
	char seed[AGENT_SEED_BYTES];

	random_fill(seed, sizeof(seed));
	json_set_bytes(request, "seed", seed, sizeof(seed));
	json_object_set_new(request, "time_ms", json_integer(wall_ms()));
	json_object_set_new(request, "disk_mib", json_integer(size->disk_mib));
}

json_t *agent_variables(const json_t *env)
{
	json_t *variables = json_array(), *value;
	const char *name;

	json_object_foreach((json_t *)env, name, value)
		json_array_append_new(variables,
				      json_sprintf("%s=%s", name, json_string_value(value)));
	return variables;
}

json_t *agent_request_run(int64_t process, json_t *argv, const json_t *env, int64_t timeout_ms)
{
	json_t *request = agent_request("run");

	json_object_update_new(request, json_pack("{sI sI so so}", "process", (json_int_t)process,
						  "timeout_ms", (json_int_t)timeout_ms, "argv",
						  argv, "env", agent_variables(env)));
	return request;
}

bool agent_check_done(const struct frame *done, struct error *err)
{
	scoped_json *answer = frame_json(done, err);
	const char *error = json_string_value(json_object_get(answer, "error"));

	return answer && (!error || fail(err, "%s", error));
}

/* How a command went. */
struct outcome {
	bool has_succeeded;
	struct buf output; /* its start */
};

static void note_frame(struct outcome *outcome, const struct frame *frame)
{
	struct error ignored;
	scoped_json *item = frame->type == FRAME_ITEM ? frame_json(frame, &ignored) : NULL;
	const json_t *status = json_object_get(json_object_get(item, "end"), "status");

	if (status)
		outcome->has_succeeded = json_integer_value(status) == 0;
	if (frame->type == FRAME_STDOUT || frame->type == FRAME_STDERR)
		buf_add(&outcome->output, frame->data,
			MIN(frame->len, OUTPUT_QUOTED_BYTES - outcome->output.len));
}

/* `outcome` may be NULL. */
static bool await_done(struct frame_reader *reader, struct outcome *outcome, struct wait wait,
		       struct error *err)
{
	struct frame frame;

	while (frame_read(reader, &frame, wait, err)) {
		if (frame.type == FRAME_DONE)
			return agent_check_done(&frame, err);
		if (outcome)
			note_frame(outcome, &frame);
		if (now_ms() >= wait.deadline) /* a guest that never pauses never makes us wait */
			return fail_as(err, ERROR_TIMEOUT, "timed out");
	}
	return false;
}

bool agent_call(int sock, const json_t *request, struct wait wait, struct error *err)
{
	scoped(frame_reader) *reader = frame_reader_new(sock);

	return frame_write_json(sock, FRAME_REQUEST, request, wait, err) &&
	       await_done(reader, NULL, wait, err);
}

bool agent_ask(const struct machine *machine, json_t *request, struct wait wait, struct error *err)
{
	scoped_json *owned = request;
	scoped_fd int sock = machine_connect(machine, err);

	return sock >= 0 && agent_call(sock, owned, wait, err);
}

json_t *agent_script_argv(const char *script)
{
	return json_pack("[sss]", "bash", "-c", script);
}

static bool see_through(const struct machine *machine, const json_t *request,
			struct outcome *outcome, struct wait wait, struct error *err)
{
	scoped_fd int sock = machine_connect(machine, err);
	scoped(frame_reader) *reader = frame_reader_new(sock);
	struct frame none;

	if (sock < 0 || !frame_write_json(sock, FRAME_REQUEST, request, wait, err) ||
	    !frame_write(sock, FRAME_START, NULL, 0, wait, err) ||
	    !await_done(reader, outcome, wait, err))
		return false;
	if (frame_read(reader, &none, wait, err))
		return fail(err, "the agent went on after it was done");
	return err->kind == ERROR_CLOSED;
}

bool agent_run(const struct machine *machine, const struct vm_size *size, json_t *argv,
	       struct wait wait, struct error *err)
{
	scoped_json *request = agent_request_run(0, argv, NULL, wait.deadline - now_ms());

	agent_request_refresh(request, size);
	return see_through(machine, request, NULL, wait, err);
}

bool agent_start_script(const struct machine *machine, const char *script, struct wait wait,
			struct error *err)
{
	scoped_json *request = agent_request("command.start");

	json_object_update_new(request,
			       json_pack("{ss so s[] sb}", "id", "000000000000", "argv",
					 agent_script_argv(script), "env", "attach", true));

	struct outcome outcome = { 0 };
	bool is_done = see_through(machine, request, &outcome, wait, err);
	scoped_buf output = outcome.output;

	return is_done && (outcome.has_succeeded ||
			   fail(err, "its start script failed, perhaps for want of memory: %s",
				buf_text(&output)));
}

bool agent_start_standby(const struct machine *machine, const struct vm_size *size,
			 const char *kind, struct wait wait, struct error *err)
{
	scoped_json *request = agent_request("standby");
	scoped_fd int sock = machine_connect(machine, err);
	scoped(frame_reader) *reader = frame_reader_new(sock);
	struct frame done;

	agent_request_refresh(request, size);
	json_object_set_new(request, "kind", json_string(kind));
	return sock >= 0 && frame_write_json(sock, FRAME_REQUEST, request, wait, err) &&
	       frame_read(reader, &done, wait, err) &&
	       (agent_check_done(&done, err) || fail_as(err, ERROR_GUEST, "%s", err->message));
}

bool agent_rehearse_network(const struct machine *machine, struct wait wait, struct error *err)
{
	scoped_json *request = agent_request("ping");
	scoped_fds wire = { 0 };

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, wire.fd) < 0)
		return fail_errno(err, "cannot make a wire");
	wire.count = 2;
	json_object_set_new(
		request, "network",
		json_pack("{ss ss ss}", "pip_index", "", "npm_registry", "", "certificates", ""));
	return machine_link(machine, wire.fd[0], err) &&
	       agent_ask(machine, take(request), wait, err);
}

/*
 * Until the agent listens, the guest's kernel turns each call away. That takes from its boot, so
 * the slower the boot, the fewer the calls.
 */
bool agent_await(const struct machine *machine, struct wait wait, struct error *err)
{
	int64_t began_at = now_ms();

	while (!agent_ask(machine, agent_request("ping"), wait, err))
		if (err->kind != ERROR_CLOSED || now_ms() >= wait.deadline ||
		    !io_pause(wait_at_most(wait, 1 + (now_ms() - began_at) / RETRY_SHARE), err))
			return false;
	return true;
}

bool agent_freeze(const struct machine *machine, bool trim, struct wait wait, struct error *err)
{
	json_t *request = agent_request("freeze");

	json_object_set_new(request, "trim", json_boolean(trim));
	return agent_ask(machine, request, wait, err);
}

void waking_release(struct waking *waking)
{
	json_decref(take(waking->env));
}

struct wait waking_wait(const struct waking *waking)
{
	return WAIT_FOR(waking->is_booting ? BOOT_TIMEOUT : SILENCE_TIMEOUT);
}

json_t *waking_request(const struct waking *waking)
{
	json_t *request = agent_request(waking->is_frozen ? "thaw" : "configure");

	agent_request_refresh(request, &waking->size);
	json_object_update_new(
		request, json_pack("{so ss* so*}", "env", agent_variables(waking->env), "hostname",
				   waking->hostname, "defaults", json_deep_copy(waking->defaults)));
	return request;
}

bool agent_wake(const struct machine *machine, const struct waking *waking, json_t *request,
		struct wait wait, struct error *err)
{
	scoped_json *owned = request;

	return (!waking->is_booting || agent_await(machine, wait, err)) &&
	       agent_ask(machine, take(owned), wait, err);
}
