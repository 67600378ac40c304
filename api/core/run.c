#include "api/core/run.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "api/core/agent_client.h"
#include "api/core/agent_events.h"
#include "common/agent_protocol.h"

#define TASK_PROCESS 1
#define INPUT_PATH "/tmp/.mayfly-input"
#define SIGNAL_TIMEOUT SECONDS(10)
#define REPORT_TIMEOUT SECONDS(1) /* from a closed stream to the VMM's word on why */

struct run {
	const struct run_spec *spec;
	struct sandbox *sandbox;
	struct machine *machine;
	int sock; /* to the agent */
	struct wait
		wait; /* no deadline: the supervisor keeps that, and its kill closes the stream */

	/* The first side's. */
	uint64_t files_put;
	atomic_bool start_sent;

	/* The second side's. */
	struct frame_reader *reader;
	struct agent_events events;
	struct run_result result;
	bool over;

	/* Set once, by run_stop(). */
	atomic_flag stopping;
	atomic_bool stopped;
	enum run_reason stop_reason;
	struct error stop_cause;
};

void run_spec_release(struct run_spec *spec)
{
	program_release(&spec->program);
	json_decref(spec->env);
	buf_release(&spec->input);
}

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

static json_t *make_request(const struct run_spec *spec)
{
	json_t *request = agent_request_run(TASK_PROCESS, json_incref(spec->program.argv),
					    spec->env, spec->timeout_ms);

	agent_request_refresh(request, &spec->size);
	json_object_set_new(request, "return_files", json_boolean(spec->return_files));
	if (spec->streams_input || spec->input.len > 0)
		json_object_set_new(
			request, "stdin",
			json_string(spec->streams_input ? AGENT_STDIN_STREAM : INPUT_PATH));
	return request;
}

static void open_stream(struct run *run)
{
	int64_t longest =
		2 * TRANSFER_TIMEOUT + SILENCE_TIMEOUT + run->spec->timeout_ms + RUN_GRACE;
	scoped_json *request = make_request(run->spec);
	struct error err;

	machine_set_deadline(run->machine, now_ms() + TRANSFER_TIMEOUT);
	if (machine_run(run->machine, now_ms() + longest, &err))
		run->sock = machine_connect(run->machine, &err);
	run->reader = frame_reader_new(run->sock);
	if (run->sock < 0)
		run_stop(run, RUN_VM_FAILED, "%s", err.message);
	else
		frame_write_json(run->sock, FRAME_REQUEST, request, run->wait, &err);
}

struct run *run_new(struct sandboxes *table, const struct run_spec *spec, int client_fd,
		    struct error *err)
{
	struct sandbox *sandbox = sandbox_new(table, &spec->size, client_fd, err);

	if (!sandbox)
		return NULL;

	struct run *run = NEW(struct run);

	run->spec = spec;
	run->sandbox = sandbox;
	run->machine = sandbox_machine(sandbox);
	run->sock = -1;
	run->wait = (struct wait){ NO_DEADLINE, client_fd };
	run->events.file_bytes_left = MiB(spec->size.disk_mib);
	open_stream(run);
	return run;
}

void run_free(struct run *run)
{
	sandbox_free(run->sandbox);
	frame_reader_free(run->reader);
	close_fd(&run->sock);
	free(run);
}

const char *run_id(const struct run *run)
{
	return sandbox_id(run->sandbox);
}

/* Towards the task. When a write fails, the reading side will find out why. */

bool run_put_file(struct run *run, const struct file_entry *entry)
{
	scoped_json *object = file_entry_to_json(entry);
	struct error ignored;

	if (++run->files_put > FILES_MAX)
		run_stop(run, RUN_VM_FAILED, "more than %d files were sent", FILES_MAX);
	return frame_write_json(run->sock, FRAME_FILE, object, run->wait, &ignored);
}

bool run_put_file_data(struct run *run, const char *data, size_t len)
{
	struct error ignored;

	return frame_write_bytes(run->sock, FRAME_FILE_DATA, data, len, run->wait, &ignored);
}

static bool put_whole_file(struct run *run, const struct file_entry *entry,
			   const struct buf *content)
{
	return run_put_file(run, entry) && run_put_file_data(run, content->data, content->len);
}

/* The program comes last, so that a copy of it among the files does not undo its tidying. */
bool run_start(struct run *run)
{
	static const struct file_entry input = { .path = INPUT_PATH, .mode = 0600 };
	const struct run_spec *spec = run->spec;
	const struct program *program = &spec->program;
	struct error ignored;

	if ((spec->input.len > 0 && !put_whole_file(run, &input, &spec->input)) ||
	    (program->file.path[0] && !put_whole_file(run, &program->file, &program->content)))
		return false;

	/* The guest may still be storing files, so the timeout waits for its word that it began. */
	machine_set_deadline(run->machine, now_ms() + SILENCE_TIMEOUT);
	run->start_sent = true;
	return frame_write(run->sock, FRAME_START, NULL, 0, run->wait, &ignored);
}

bool run_put_input(struct run *run, const char *data, size_t len)
{
	struct error ignored;

	return frame_write(run->sock, FRAME_STDIN, data, len, run->wait, &ignored);
}

/* From the task. */

static void explain_deadline(struct run *run)
{
	if (run->events.phase == AGENT_RUNNING)
		run_result_set_timeout(&run->result, run->spec->timeout_ms);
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

	if (sandbox_is_cancelled(run->sandbox))
		run_result_set(result, RUN_CANCELLED, "the run was cancelled");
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
	sandbox_set_state(run->sandbox, SANDBOX_RUNNING);
	machine_set_deadline(run->machine, now_ms() + run->spec->timeout_ms + RUN_GRACE);
}

static bool note_end(struct run *run, const struct frame *frame, struct error *err)
{
	scoped_json *report = frame_json(frame, err);

	sandbox_set_state(run->sandbox, SANDBOX_FINISHING);
	machine_set_deadline(run->machine, now_ms() + TRANSFER_TIMEOUT);
	run->over = !run->spec->return_files;
	return report && run_result_from_agent(&run->result, report, run->spec->timeout_ms,
					       &run->spec->size, err);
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
	return frame->type != FRAME_ENDED || note_end(run, frame, err);
}

struct run_event run_next(struct run *run)
{
	struct frame frame;
	struct error err;

	while (!run->over) {
		if (!read_frame(run, &frame, &err)) {
			explain_failure(run, &err);
			run->over = true;
		} else if (frame.type != FRAME_ENDED && frame.type != FRAME_DONE) {
			return (struct run_event){ frame.type, frame.data, frame.len,
						   .file = &run->events.file };
		}
	}

	/* The other side may be waiting to write input that nobody will read. */
	shutdown(run->sock, SHUT_RDWR);
	return (struct run_event){ .type = FRAME_EXIT, .result = &run->result };
}

bool run_signal(struct sandboxes *table, const char *id, int signal, struct error *err)
{
	scoped_fd int sock = sandboxes_connect(table, id, err);
	scoped_json *request = agent_request("signal");

	json_object_update_new(request,
			       json_pack("{si si}", "process", TASK_PROCESS, "signal", signal));
	return sock >= 0 &&
	       (agent_call(sock, request, WAIT_FOR(SIGNAL_TIMEOUT), err) ||
		fail_as(err, ERROR_CONFLICT, "cannot signal %s: %s", id, err->message));
}
