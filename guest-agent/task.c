#include "guest-agent/task.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/agent_protocol.h"
#include "guest-agent/standby.h"
#include "guest-agent/upload.h"

#define LINGER_MS 200

static bool check_folder(const char *path, struct error *err)
{
	struct stat info;

	return (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) ||
	       fail_as(err, ERROR_INVALID, "\"cwd\": there is no folder %.500s", path);
}

struct task *task_new(struct operation *op, struct input *input, struct error *err)
{
	scoped(task) *task = NEW(struct task);
	const json_t *linger = json_object_get(op->request, "linger_ms");
	struct upload upload = { task->cwd, &task->account, .manner = UPLOAD_FOR_TASK };

	task->streams = (struct streams){ input, { -1, -1 } };
	task->linger_ms = linger ? json_integer_value(linger) : LINGER_MS;
	if (!account_of(&task->account, op->request, err) ||
	    !account_path(&task->account, op->request, "cwd", task->cwd, err) ||
	    !check_folder(task->cwd, err) || !upload_tree(op->reader, &upload, err))
		return NULL;
	task->got_setup_files = upload.has_setup_files;
	return take(task);
}

void task_free(struct task *task)
{
	streams_close(&task->streams);
	if (task->process)
		process_free(task->process);
	free(task->complaint);
	free(task);
}

static int open_input(struct task *task, const struct operation *op, struct error *err)
{
	const char *input = json_get_text(op->request, "stdin");

	if (input && streq(input, AGENT_STDIN_STREAM))
		return streams_add_pipe(&task->streams, STDIN_FILENO, &task->account, err);

	int fd = input ? open(input, O_RDONLY | O_CLOEXEC)
		       : fcntl(op->agent->system.null_fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		fail_errno(err, "cannot open the input");
	else if (input)
		unlink(input);
	return fd;
}

static bool start_fresh(struct task *task, struct operation *op, int64_t number, struct spawn *plan,
			struct error *err)
{
	task->started_at = now_ms();
	task->process = process_start(op->agent->processes, number, plan,
				      operation_number(op, "timeout_ms"), err);
	if (task->process && plan->error != 0)
		task->complaint = xasprintf("mayfly: %.1000s: %s\n", plan->culprit,
					    plan->error == ENOENT && !strchr(plan->culprit, '/')
						    ? "command not found"
						    : strerror(plan->error));
	return task->process != NULL;
}

static bool start_on_terminal(struct task *task, struct operation *op, int64_t number,
			      struct spawn plan, struct error *err)
{
	const json_t *size = json_object_get(op->request, "terminal");
	scoped_fd int terminal = streams_add_terminal(&task->streams, size, &task->account, err);

	plan.stdio = (int[]){ terminal, terminal, terminal };
	standby_dismiss(op->agent);
	return terminal >= 0 && start_fresh(task, op, number, &plan, err);
}

static bool start_on_pipes(struct task *task, struct operation *op, int64_t number,
			   struct spawn plan, struct error *err)
{
	scoped_fd int input = open_input(task, op, err);

	plan.stdio = &input;
	if (input < 0)
		return false;
	if (standby_offer(op, number, &plan, task))
		return true;

	scoped_fd int output = streams_add_pipe(&task->streams, STDOUT_FILENO, &task->account, err);
	scoped_fd int errors = streams_add_pipe(&task->streams, STDERR_FILENO, &task->account, err);

	plan.stdio = (int[]){ input, output, errors };
	return output >= 0 && errors >= 0 && start_fresh(task, op, number, &plan, err);
}

bool task_start(struct task *task, struct operation *op, int64_t number, struct error *err)
{
	bool has_terminal = json_object_get(op->request, "terminal");
	scoped_json *variables = environment_for(&op->agent->environment, &task->account,
						 has_terminal, json_object_get(op->request, "env"));
	scoped_heap const char **argv = spawn_list(json_object_get(op->request, "argv"));
	scoped_heap const char **env = spawn_list(variables);
	struct spawn plan = { argv, env, &task->account, task->cwd, .has_terminal = has_terminal };

	if (!argv[0])
		return fail(err, "the request names no program");
	return (has_terminal ? start_on_terminal : start_on_pipes)(task, op, number, plan, err);
}

bool task_carry(struct task *task, struct outlet outlet, struct feeder *feeder, struct error *err)
{
	enum frame_type errors = task->streams.input->is_terminal ? FRAME_STDOUT : FRAME_STDERR;

	if ((task->complaint &&
	     !outlet.put(outlet.context, errors, task->complaint, strlen(task->complaint), err)) ||
	    !streams_carry(&task->streams, outlet, feeder, task->process->ended_fd, NO_DEADLINE,
			   err))
		return false;
	task->ended_at = now_ms();
	return task->process->bade_farewell || streams_carry(&task->streams, outlet, feeder, -1,
							     task->ended_at + task->linger_ms, err);
}

json_t *task_report(const struct task *task)
{
	const struct process *process = task->process;
	struct cgroup_usage usage = cgroup_usage(process->cgroup);

	return json_pack("{si sb sb sI sI sI}", "status", (int)process->status, "timed_out",
			 (bool)process->timed_out, "out_of_memory", usage.out_of_memory, "wall_ms",
			 (json_int_t)(task->ended_at - task->started_at), "cpu_ms",
			 (json_int_t)(usage.cpu_ms - task->cpu_ms_before), "peak_memory_bytes",
			 (json_int_t)usage.peak_memory_bytes);
}
