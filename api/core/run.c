#include "api/core/run.h"

#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#include "api/core/agent_client.h"
#include "api/core/run_private.h"
#include "api/templates/origin.h"
#include "common/agent_protocol.h"

#define TASK_PROCESS 1
#define ERRAND_PROCESS 2 /* a clone may still be tidying it away when its task starts */
#define INPUT_PATH "/tmp/.mayfly-input"
#define SIGNAL_TIMEOUT SECONDS(10)

void run_stop(struct run *run, enum run_reason reason, const char *format, ...)
{
	va_list args;

	if (atomic_flag_test_and_set(&run->stopping))
		return;
	va_start(args, format);
	vsnprintf(run->stop_cause.message, sizeof(run->stop_cause.message), format, args);
	va_end(args);
	run->stop_reason = reason;
	run->stopped = true;
	machine_kill(run->machine);
	shutdown(run->sock, SHUT_RDWR);
}

/* A failed write may have left half a frame, so it is the last. The reading side finds out why. */
static bool put(struct run *run, enum frame_type type, const char *data, size_t len)
{
	struct error ignored;

	run->put_failed =
		run->put_failed || !frame_write(run->sock, type, data, len, run->wait, &ignored);
	return !run->put_failed;
}

static bool put_json(struct run *run, enum frame_type type, const json_t *object)
{
	scoped_buf text = { 0 };

	json_add_to_buf(&text, object);
	return put(run, type, text.data, text.len);
}

static json_t *make_request(const struct run *run)
{
	const struct run_spec *spec = &run->spec;
	json_t *request =
		agent_request_run(spec->is_errand ? ERRAND_PROCESS : TASK_PROCESS,
				  json_incref(spec->program.argv), spec->env, spec->timeout_ms);

	agent_request_refresh(request, &run->size);
	network_brief_guest(run->network, spec->network, request);
	json_object_set_new(request, "return_files",
			    json_boolean(spec->return_files || spec->save_to));
	json_object_set_new(request, "settle",
			    json_boolean(spec->workspace.write || spec->is_errand));
	if (spec->is_errand)
		json_object_update_new(request, json_pack("{ss ss}", "user", "0", "cwd", "/"));
	if (spec->streams_input || spec->input.len > 0)
		json_object_set_new(
			request, "stdin",
			json_string(spec->streams_input ? AGENT_STDIN_STREAM : INPUT_PATH));
	return request;
}

/* Most guests need no more than their task's request tells them. */
static bool wake(const struct run *run, const struct origin *origin, struct error *err)
{
	scoped_waking waking = origin_waking(origin, run_tenant(run));

	if (!waking.is_booting && !waking.is_frozen)
		return true;

	json_t *request = waking_request(&waking);
	struct wait wait = { waking_wait(&waking).deadline, run->wait.cancel_fd };

	json_object_set_new(request, "network", json_false()); /* it may have been saved with one */
	network_brief_guest(run->network, run->spec.network, request);
	return agent_wake(run->machine, &waking, request, wait, err) ||
	       fail_context(err, "the guest did not wake");
}

static void open_stream(struct run *run, const struct origin *origin)
{
	int64_t longest = 3 * TRANSFER_TIMEOUT + SILENCE_TIMEOUT + run->spec.timeout_ms + RUN_GRACE;
	const struct disk_rates *rates = &origin->core->settings.disk_rates;
	struct error err;

	machine_set_deadline(run->machine, now_ms() + TRANSFER_TIMEOUT);
	if ((!run->uplink || uplink_connect(run->uplink, run->machine, run->spec.network, &err)) &&
	    machine_run(run->machine, now_ms() + longest, &err) && wake(run, origin, &err) &&
	    (!run->mount || mount_attach(run->mount, run->machine, rates,
					 wait_at_most(run->wait, SILENCE_TIMEOUT), &err)))
		run->sock = machine_connect(run->machine, &err);

	scoped_json *request = make_request(run);

	run->save_to = take(run->spec.save_to);
	run->reader = frame_reader_new(run->sock);
	if (run->sock < 0)
		run_stop(run, RUN_VM_FAILED, "%s", err.message);
	put_json(run, FRAME_REQUEST, request);
}

struct run *run_new(const struct origin *origin, const struct caller *caller, struct run_spec *spec,
		    int client_fd, struct error *err)
{
	struct core *core = origin->core;
	struct tenant *tenant = caller->tenant;
	scoped(mount) *mount = NULL;
	struct run_story story = run_story_begin();

	if (origin->heritage && origin->heritage->mount) {
		fail_as(err, ERROR_INVALID, "a snapshot with a workspace can start only sandboxes");
		return NULL;
	}
	if (!tenant_may_run(tenant, &origin->size, &spec->timeout_ms, err) ||
	    !network_check(core->network, spec->network, err) ||
	    !run_spec_resolve_secrets(spec, core->db, tenant, err))
		return NULL;
	if (*spec->workspace.name) {
		mount = mount_open(core->workspaces, tenant, &spec->workspace, spec->save_to, err);
		if (!mount)
			return NULL;
	}

	struct sandbox_info info = { .tenant = tenant,
				     .size = origin->size,
				     .workspace = spec->workspace,
				     .terms.network = spec->network };

	memcpy(info.template, spec->template.name, sizeof(info.template));

	/* The tenant's budget, or the tenant, may go during the wait. */
	scoped(sandbox) *sandbox = origin_enlist(origin, &info, client_fd, err);
	bool may_run = sandbox && tenant_may_run(tenant, &origin->size, &spec->timeout_ms, err);
	struct meter *meter =
		may_run ? ledger_open_meter(core->ledger, caller, sandbox, err) : NULL;

	if (!meter)
		return NULL;

	struct run *run = NEW(struct run);

	run->story = story;
	run->story.ended_us[PHASE_QUEUE] = sandbox_info(sandbox)->enlisted_us;
	run->story.ended_us[PHASE_VM] = now_us();
	run->spec = *spec;
	*spec = (struct run_spec){ .streams_input = spec->streams_input };

	run->size = origin->size;
	run->network = core->network;
	if (run->spec.network)
		run->uplink = uplink_new(core->network, tenant, sandbox_info(sandbox)->id);
	run->machine = sandbox_machine(sandbox);
	run->sandbox = take(sandbox);
	run->meter = meter;
	run->mount = take(mount);
	run->sock = -1;
	run->wait = (struct wait){ NO_DEADLINE, client_fd };
	run->events.file_bytes_left = MiB(run->size.disk_mib);
	open_stream(run, origin);
	return run;
}

static void destroy(struct run *run, const struct run_result *result, int64_t output_bytes)
{
	meter_close(run->meter, result, output_bytes);
	sandbox_tell_story(run->sandbox, &run->story, result);
	if (run->uplink)
		uplink_free(run->uplink);
	sandbox_free(run->sandbox);
	if (run->mount)
		mount_free(run->mount);
	free(run->save_to);
	frame_reader_free(run->reader);
	close_fd(&run->sock);
	run_spec_release(&run->spec);
	free(run);
}

void run_free(struct run *run)
{
	if (!run->over)
		run_result_set(&run->result, RUN_CANCELLED, "its request ended first");
	destroy(run, &run->result, -1);
}

void run_free_kept(struct run *run, const struct run_result *result, uint64_t output_bytes)
{
	destroy(run, result, (int64_t)output_bytes);
}

const char *run_id(const struct run *run)
{
	return sandbox_info(run->sandbox)->id;
}

struct tenant *run_tenant(const struct run *run)
{
	return sandbox_info(run->sandbox)->tenant;
}

struct machine *run_machine(const struct run *run)
{
	return run->machine;
}

const struct run_spec *run_spec(const struct run *run)
{
	return &run->spec;
}

void run_forget_client(struct run *run)
{
	run->wait.cancel_fd = -1;
}

/* Towards the task. */

bool run_put_file(struct run *run, const struct file_entry *entry)
{
	scoped_json *object = file_entry_to_json(entry);

	if (++run->files_put > FILES_MAX)
		run_stop(run, RUN_VM_FAILED, "more than %d files were sent", FILES_MAX);
	return put_json(run, FRAME_FILE, object);
}

bool run_put_file_data(struct run *run, const char *data, size_t len)
{
	for (size_t at = 0; at < len; at += FRAME_DATA_MAX)
		put(run, FRAME_FILE_DATA, data + at, MIN(len - at, FRAME_DATA_MAX));
	return run_took_all(run);
}

static void put_whole_file(struct run *run, const struct file_entry *entry,
			   const struct buf *content)
{
	run_put_file(run, entry);
	run_put_file_data(run, content->data, content->len);
}

/* The program comes last, so that a copy of it among the files does not undo its tidying. */
bool run_start(struct run *run)
{
	static const struct file_entry input = { .path = INPUT_PATH, .mode = 0600 };
	struct run_spec *spec = &run->spec;

	if (spec->input.len > 0)
		put_whole_file(run, &input, &spec->input);
	if (spec->program.file.path[0])
		put_whole_file(run, &spec->program.file, &spec->program.content);
	run_spec_release(spec);

	/* The guest may still be storing files, so the timeout waits for its word that it began. */
	machine_set_deadline(run->machine, now_ms() + SILENCE_TIMEOUT);
	run->start_sent = true;
	return put(run, FRAME_START, NULL, 0);
}

bool run_put_input(struct run *run, const char *data, size_t len)
{
	return put(run, FRAME_STDIN, data, len);
}

bool run_took_all(const struct run *run)
{
	return !run->put_failed && !run->stopped;
}

bool run_signal(struct sandboxes *table, const struct tenant *tenant, const char *id, int signal,
		struct error *err)
{
	scoped_fd int sock = sandboxes_connect(table, tenant, id, err);
	scoped_json *request = agent_request("signal");

	json_object_update_new(request,
			       json_pack("{si si}", "process", TASK_PROCESS, "signal", signal));
	return sock >= 0 &&
	       (agent_call(sock, request, WAIT_FOR(SIGNAL_TIMEOUT), err) ||
		fail_as(err, ERROR_CONFLICT, "cannot signal %s: %s", id, err->message));
}
