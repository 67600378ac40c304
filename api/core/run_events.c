/* A run's second side: the agent's frames become events, and their end a result. */
#include <sys/socket.h>

#include "api/core/agent_client.h"
#include "api/core/run_private.h"
#include "api/network/network.h"
#include "common/agent_protocol.h"

#define REPORT_TIMEOUT SECONDS(1) /* from a closed stream to the VMM's word on why */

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
