#include "guest-agent/standby.h"

#include <fnmatch.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/agent_protocol.h"
#include "common/unix.h"
#include "guest-agent/standby/protocol.h"
#include "guest-agent/task.h"

#define START_TIMEOUT MINUTES(3)
#define HEAD_START_MS_MAX 50

/* Patterns of the variables that are read during a start, by whom. */
#define LIBC \
	"LD_*", "GLIBC_*", "MALLOC_*", "LANG", "LANGUAGE", "LC_*", "LOCPATH", "GCONV_PATH", "TZ", \
		"TZDIR"
#define PYTHON LIBC, "PYTHON*", "_PYTHON*", "__PYVENV_*", "DEB_PYTHON*", "SETUPTOOLS_*"
#define PANDAS \
	PYTHON, "PANDAS_*", "NUMPY_*", "NPY_*", "OPENBLAS_*", "GOTO*", "OMP_*", "GFORTRAN_*", \
		"OPENSSL_*", "COLUMNS", "LINES"
#define NODE \
	LIBC, "NODE_*", "UV_*", "ICU_*", "OPENSSL_*", "SSL_CERT_*", "SIMDUTF_*", "WATCH_REPORT_*", \
		"FORCE_COLOR", "NO_COLOR"

static const struct kind {
	const char *name;
	const char *argv[4]; /* the standby's own */
	const char *library;
	const char *code_option;
	const char *minded[32];
	bool drops_output; /* at its exit, if a pipe was full */
} kinds[] = {
	{ "python", { "python3", "-c", "python" }, "python.so", "-c", { PYTHON }, false },
	{ "pandas", { "python3", "-c", "pandas" }, "python.so", "-c", { PANDAS }, false },
	{ "node", { "node", "node" }, "node.so", "-e", { NODE }, true },
};

struct standby {
	const struct kind *kind;
	int sock;
	struct process *process;
	struct streams streams;
	json_t *variables;
	int64_t start_ms, cpu_ms; /* what its start took */
};

static void standby_free(struct standby *standby)
{
	if (standby->process)
		process_free(standby->process);
	streams_close(&standby->streams);
	close_fd(&standby->sock);
	json_decref(standby->variables);
	free(standby);
}

DEFINE_SCOPED(standby, standby_free);

void standby_dismiss(struct agent *agent)
{
	struct standby *standby = atomic_exchange(&agent->standby, NULL);

	if (standby)
		standby_free(standby);
}

/* Starting. */

static bool launch(struct standby *standby, struct agent *agent, struct error *err)
{
	struct account user;
	int ends[2];

	if (!account_of(&user, NULL, err))
		return false;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	standby->sock = ends[0];
	io_set_nonblocking(standby->sock);
	standby->variables = environment_for(&agent->environment, &user, false, NULL);

	scoped_fd int input = ends[1];
	scoped_fd int output = streams_add_pipe(&standby->streams, STDOUT_FILENO, &user, err);
	scoped_fd int errors = streams_add_pipe(&standby->streams, STDERR_FILENO, &user, err);
	scoped_json *variables = json_copy(standby->variables);

	json_array_append_new(variables,
			      json_sprintf("LD_PRELOAD=" INTERPRETER_FOLDER "/standby/%s",
					   standby->kind->library));
	user.uid = 0;

	scoped_heap const char **env = spawn_list(variables);
	struct spawn plan = { (const char **)standby->kind->argv, env, &user, user.home,
			      .stdio = (int[]){ input, output, errors } };

	return output >= 0 && errors >= 0 &&
	       (standby->process =
			process_start(agent->processes, PROCESS_UNNUMBERED, &plan, 0, err));
}

static bool await_ready(struct standby *standby, struct error *err)
{
	struct wait wait = WAIT_FOR(START_TIMEOUT);
	uint64_t farewell_at;
	char ready, said[500] = "";

	bool is_ready = io_read(standby->sock, &farewell_at, sizeof(farewell_at), wait, err) &&
			io_read(standby->sock, &ready, sizeof(ready), wait, err);

	/* What it has written would pass for the task's. */
	for (size_t i = 0; i < ARRAY_LEN(standby->streams.output); i++)
		if (read(standby->streams.output[i], said, sizeof(said) - 1) > 0)
			return fail(err, "%s", said);
	if (is_ready)
		standby->process->farewell_at = farewell_at;
	return is_ready;
}

bool standby_start(struct operation *op, struct error *err)
{
	const char *name = json_get_text(op->request, "kind") ?: "";
	scoped(standby) *standby = NEW(struct standby);
	int64_t began_at = now_ms();

	*standby = (struct standby){ .sock = -1, .streams.output = { -1, -1 } };
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (streq(name, kinds[i].name))
			standby->kind = &kinds[i];
	if (!standby->kind)
		return fail_as(err, ERROR_INVALID, "there is no standby \"%.100s\"", name);
	if (!launch(standby, op->agent, err) || !await_ready(standby, err))
		return fail_context(err, "the standby for %s did not start", name);
	standby->start_ms = now_ms() - began_at;
	standby->cpu_ms = cgroup_usage(standby->process->cgroup).cpu_ms;
	standby_dismiss(op->agent);
	op->agent->standby = take(standby);
	return true;
}

/* Deciding. The standby itself judges what takes its language to judge. */

static bool suits_arguments(const struct kind *kind, const char **argv)
{
	if (!streq(argv[0], kind->argv[0]) || !argv[1])
		return false;
	return streq(argv[1], kind->code_option) ? argv[2] != NULL : *argv[1] && *argv[1] != '-';
}

static bool minds_variable(const struct kind *kind, const char *variable)
{
	scoped_heap char *name = xstrdup(variable);

	*strchrnul(name, '=') = '\0';
	for (const char *const *pattern = kind->minded; *pattern; pattern++)
		if (fnmatch(*pattern, name, 0) == 0)
			return true;
	return false;
}

/* It must have all of the standby's, unchanged, and then only some that no start reads. */
static bool suits_environment(const struct standby *standby, const char **env)
{
	json_t *variable;
	size_t i;

	json_array_foreach(standby->variables, i, variable)
		if (!env[i] || !streq(env[i], json_string_value(variable)))
			return false;
	for (; env[i]; i++)
		if (minds_variable(standby->kind, env[i]))
			return false;
	return true;
}

static bool suits(const struct standby *standby, const struct operation *op,
		  const struct spawn *plan, const struct task *task)
{
	return !task->got_setup_files && !json_object_get(op->request, "user") &&
	       streq(plan->cwd, GUEST_HOME) && suits_arguments(standby->kind, plan->argv) &&
	       suits_environment(standby, plan->env);
}

/* Handing over. */

static uint32_t add_strings(struct buf *out, const char **strings)
{
	uint32_t count = 0;

	for (; strings[count]; count++)
		buf_add(out, strings[count], strlen(strings[count]) + 1);
	return count;
}

static bool send_order(const struct standby *standby, const struct spawn *plan, bool has_input)
{
	struct unix_fds input = { has_input, { plan->stdio[STDIN_FILENO] } };
	struct standby_order order;
	scoped_buf message = { 0 };
	struct error ignored;

	buf_extend(&message, sizeof(order));
	order.argc = add_strings(&message, plan->argv);
	order.envc = add_strings(&message, plan->env);
	order.own_envc = order.envc - (uint32_t)json_array_size(standby->variables);
	memcpy(message.data, &order, sizeof(order));
	return message.len <= STANDBY_ORDER_BYTES_MAX &&
	       unix_send(standby->sock, message.data, message.len, &input, &ignored);
}

/*
 * Most tasks are over in a moment. Left alone for that long, one costs no switch to the agent for
 * each write, and all its frames go together. A fresh interpreter would still be starting. Errors
 * end the moment, since they would fall behind later output.
 */
static void give_head_start(const struct standby *standby, int64_t timeout_ms)
{
	const int *output = standby->streams.output;
	int64_t ms = MIN(standby->start_ms / 4, HEAD_START_MS_MAX);
	struct pollfd watch[] = {
		{ standby->process->ended_fd, POLLIN, 0 },
		{ output[1], POLLIN, 0 },
		{ standby->kind->drops_output ? output[0] : -1, POLLIN, 0 },
	};

	poll(watch, ARRAY_LEN(watch), (int)(timeout_ms > 0 ? MIN(ms, timeout_ms) : ms));
}

bool standby_offer(const struct operation *op, int64_t number, const struct spawn *plan,
		   struct task *task)
{
	scoped(standby) *standby = atomic_exchange(&op->agent->standby, NULL);
	const char *input = json_get_text(op->request, "stdin");
	struct error ignored;
	char accepted;

	task->started_at = now_ms();
	if (!standby || !suits(standby, op, plan, task) ||
	    !send_order(standby, plan, input != NULL))
		return false;
	if (!input || !streq(input, AGENT_STDIN_STREAM))
		give_head_start(standby, operation_number(op, "timeout_ms"));

	/*
	 * It runs the task only after its byte is sent, so without the byte nothing has happened.
	 */
	if (!io_read(standby->sock, &accepted, sizeof(accepted), WAIT_FOREVER, &ignored))
		return false;
	process_assign(standby->process, number, task->started_at,
		       operation_number(op, "timeout_ms"));
	task->process = take(standby->process);
	task->cpu_ms_before = standby->cpu_ms;
	task->is_prestarted = true;
	for (size_t i = 0; i < ARRAY_LEN(task->streams.output); i++)
		task->streams.output[i] = take_fd(&standby->streams.output[i]);
	return true;
}
