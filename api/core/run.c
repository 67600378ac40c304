#include "api/core/run.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>

#include "api/core/agent_client.h"
#include "api/core/agent_events.h"
#include "api/core/observer.h"
#include "api/templates/origin.h"
#include "common/agent_protocol.h"

#define TASK_PROCESS 1
#define ERRAND_PROCESS 2 /* a clone may still be tidying it away when its task starts */
#define INPUT_PATH "/tmp/.mayfly-input"
#define SIGNAL_TIMEOUT SECONDS(10)
#define REPORT_TIMEOUT SECONDS(1) /* from a closed stream to the VMM's word on why */

struct run {
	struct run_spec spec;
	struct vm_size size;
	struct network *network;
	struct uplink *uplink; /* or NULL */
	struct sandbox *sandbox;
	struct meter *meter;
	struct machine *machine;
	struct mount *mount; /* or NULL */
	char *save_to;
	int sock; /* to the agent */
	struct wait
		wait; /* no deadline: the supervisor keeps that, and its kill closes the stream */

	/* The first side's. */
	uint64_t files_put;
	bool put_failed;
	atomic_bool start_sent;

	/* The second side's. */
	struct frame_reader *reader;
	struct agent_events events;
	struct run_result result;
	struct run_story story;
	bool over;

	/* Set once, by run_stop(). */
	atomic_flag stopping;
	atomic_bool stopped;
	enum run_reason stop_reason;
	struct error stop_cause;
};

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

/* From the task. */

static void explain_deadline(struct run *run)
{
	if (run->events.phase == AGENT_RUNNING)
		run_result_set_timeout(&run->result, run->spec.timeout_ms);
	else if (run->events.phase == AGENT_STARTING && run->start_sent)
		run_result_set(&run->result, RUN_VM_FAILED, "the guest did not start the task");
	else
		run_result_set(&run->result, RUN_VM_FAILED, "the files took too long to copy");
}

/* The stream failed with `err`. That is often only the echo of a cause that is known elsewhere. */
static void explain_failure(struct run *run, const struct error *err)
{
	struct run_result *result = &run->result;
	struct vmm_report report;

	if (sandbox_why_cancelled(run->sandbox))
		run_result_set(result, RUN_CANCELLED, "%s", sandbox_why_cancelled(run->sandbox));
	else if (run->stopped)
		run_result_set(result, run->stop_reason, "%s", run->stop_cause.message);
	else if (err->kind == ERROR_CANCELLED)
		run_result_set(result, RUN_CANCELLED, "%s", err->message);
	else if (err->kind == ERROR_TOO_LARGE)
		run_result_set(result, RUN_OUTPUT_LIMIT, "%s", err->message);
	else if (err->kind == ERROR_INTERNAL)
		run_result_set(result, RUN_VM_FAILED, "%s", err->message);
	else if (err->kind != ERROR_CLOSED ||
		 !machine_has_ended(run->machine, WAIT_FOR(REPORT_TIMEOUT), &report))
		run_result_set(result, RUN_VM_FAILED, "the guest's agent failed: %s", err->message);
	else if (report.end == VMM_END_DEADLINE)
		explain_deadline(run);
	else
		run_result_from_vmm(result, &report);
}

static void note_start(struct run *run)
{
	run->story.ended_us[PHASE_SETUP] = now_us();
	sandbox_set_state(run->sandbox, SANDBOX_RUNNING);
	machine_set_deadline(run->machine, now_ms() + run->spec.timeout_ms + RUN_GRACE);
}

/* That the task has ended is only the guest's word, so this must not be much more than it had. */
static int64_t time_for_files_out(const struct run *run)
{
	return MIN(MAX(run->spec.timeout_ms, SILENCE_TIMEOUT), TRANSFER_TIMEOUT);
}

/* The failure of a commit is the run's. A broken stream is left for explain_failure(). */
static bool fail_to_commit(struct run *run, struct error *err)
{
	bool at_limit = err->kind == ERROR_QUOTA || err->kind == ERROR_TOO_LARGE;

	if (err->kind != ERROR_CLOSED && err->kind != ERROR_CANCELLED)
		run_stop(run, at_limit ? RUN_OUTPUT_LIMIT : RUN_VM_FAILED,
			 "nothing was committed to the workspace: %s", err->message);
	return false;
}

static bool take_changes(struct run *run, struct error *err)
{
	const struct vm_size *size = &run->size;

	machine_set_deadline(run->machine, now_ms() + mount_time_for_changes(size));
	return mount_take_changes(run->mount, run->machine, size, false, run->wait, err) ||
	       fail_to_commit(run, err);
}

static bool note_end(struct run *run, const struct frame *frame, struct error *err)
{
	scoped_json *report = frame_json(frame, err);

	run->story.ended_us[PHASE_TASK] = now_us();
	sandbox_set_state(run->sandbox, SANDBOX_FINISHING);
	if (!report ||
	    !run_result_from_agent(&run->result, report, run->spec.timeout_ms, &run->size, err) ||
	    (run->spec.workspace.write && !take_changes(run, err)))
		return false;
	machine_set_deadline(run->machine, now_ms() + time_for_files_out(run));
	run->over = !run->spec.return_files && !run->save_to;
	return true;
}

static bool save(struct run *run, const struct frame *frame, struct error *err)
{
	if (frame->type == FRAME_FILE)
		return mount_save(run->mount, run->save_to, &run->events.file, run_id(run), err);
	return frame->type != FRAME_FILE_DATA ||
	       mount_save_data(run->mount, frame->data, frame->len, err);
}

/* At the end of a run that nobody has stopped. */
static bool commit(struct run *run, struct error *err)
{
	if (!run->spec.workspace.write && !run->save_to)
		return true;
	return mount_commit(run->mount, "run", run_id(run), err) || fail_to_commit(run, err);
}

static bool read_frame(struct run *run, struct frame *frame, struct error *err)
{
	bool owed = run->events.phase == AGENT_SENDING_FILES;

	if (run->stopped)
		return fail(err, "the run was stopped");
	if (!frame_read(run->reader, frame,
			owed ? wait_at_most(run->wait, SILENCE_TIMEOUT) : run->wait, err) ||
	    (frame->type == FRAME_DONE && !agent_check_done(frame, err)) ||
	    !agent_events_accept(&run->events, frame, err))
		return false;
	if (frame->type == FRAME_STARTED)
		note_start(run);
	run->over = frame->type == FRAME_DONE;
	return (frame->type != FRAME_ENDED || note_end(run, frame, err)) &&
	       (!run->save_to || save(run, frame, err) || fail_to_commit(run, err)) &&
	       (!run->over || commit(run, err));
}

static bool is_for_client(const struct run *run, enum frame_type type)
{
	if (type == FRAME_FILE || type == FRAME_FILE_DATA)
		return run->spec.return_files;
	return type != FRAME_ENDED && type != FRAME_DONE;
}

struct run_event run_next(struct run *run)
{
	struct frame frame;
	struct error err;

	while (!run->over) {
		if (!read_frame(run, &frame, &err)) {
			explain_failure(run, &err);
			run->over = true;
		} else if (is_for_client(run, frame.type)) {
			return (struct run_event){ frame.type, frame.data, frame.len,
						   .file = &run->events.file };
		}
	}
	run_result_add_reports(&run->result, run->mount ? mount_report(run->mount) : NULL,
			       run->uplink ? network_report(run->network, run_id(run)) : NULL);
	/* The other side may be waiting to write input that nobody will read. */
	shutdown(run->sock, SHUT_RDWR);
	return (struct run_event){ .type = FRAME_EXIT, .result = &run->result };
}

struct frame run_event_to_frame(const struct run_event *event, struct buf *storage)
{
	if (event->type != FRAME_FILE)
		return (struct frame){ event->type, event->data, event->len };

	scoped_json *entry = file_entry_to_json(event->file);

	json_add_to_buf(storage, entry);
	return (struct frame){ FRAME_FILE, storage->data, storage->len };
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
