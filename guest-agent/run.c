#include "guest-agent/run.h"

#include "guest-agent/changes.h"
#include "guest-agent/task.h"

static bool send_to_host(void *op, enum frame_type type, const char *data, size_t len,
			 struct error *err)
{
	return frame_write(((struct operation *)op)->sock, type, data, len, WAIT_FOREVER, err);
}

static bool hold_for_host(void *op, enum frame_type type, const char *data, size_t len,
			  struct error *err)
{
	(void)err;
	frame_add(&((struct operation *)op)->held, type, data, len);
	return true;
}

static json_t *report_of(const struct task *task)
{
	json_t *report = task_report(task);

	json_object_set_new(report, "standby", json_boolean(task->is_prestarted));
	return report;
}

/*
 * For a standby that has bidden farewell. Its VM ends with the answer, so it is left stopped:
 * taking it apart would only take the processor from the host.
 */
static bool end_quickly(struct operation *op, struct task *task, struct error *err)
{
	task->ended_at = now_ms();
	if (!streams_drain(&task->streams, (struct outlet){ hold_for_host, op }, err))
		return false;

	scoped_json *report = report_of(task);

	frame_add_json(&op->held, FRAME_ENDED, report);
	task->process = NULL;
	return true;
}

static bool carry_to_end(struct operation *op, struct task *task, struct error *err)
{
	scoped_feeder feeder = feeder_make(task->streams.input, op->sock, op->reader);
	struct outlet outlet = { send_to_host, op };

	return frame_write(op->sock, FRAME_STARTED, NULL, 0, WAIT_FOREVER, err) &&
	       task_carry(task, outlet, &feeder, err);
}

/* Kills what is left of it, and then reports. */
static bool end_thoroughly(struct operation *op, struct task *task, struct error *err)
{
	cgroup_kill(task->process->cgroup);
	if (!streams_drain(&task->streams, (struct outlet){ send_to_host, op }, err) ||
	    (operation_flag(op, "settle") &&
	     !cgroup_await_empty(task->process->cgroup, WAIT_FOREVER, err)))
		return false;

	scoped_json *report = report_of(task);

	op->process = take(task->process);
	return frame_write_json(op->sock, FRAME_ENDED, report, WAIT_FOREVER, err);
}

bool run_perform(struct operation *op, struct error *err)
{
	scoped_input input = INPUT_NONE;
	scoped(task) *task = task_new(op, &input, err);
	scoped(changes) *changes = NULL;

	if (!task ||
	    (operation_flag(op, "return_files") && !(changes = changes_begin(task->cwd, err))) ||
	    !task_start(task, op, operation_number(op, "process"), err))
		return false;

	bool may_stay = !changes && !operation_flag(op, "settle");
	bool is_over = may_stay && task->process->bade_farewell; /* before the host knew it began */

	if (is_over)
		frame_add(&op->held, FRAME_STARTED, "", 0);
	else if (!carry_to_end(op, task, err))
		return false;
	if (may_stay && task->process->bade_farewell)
		return end_quickly(op, task, err);

	/* No file may change while it is read. */
	return end_thoroughly(op, task, err) &&
	       (!changes || (cgroup_await_empty(op->process->cgroup, WAIT_FOREVER, err) &&
			     changes_send(changes, op->sock, err)));
}
