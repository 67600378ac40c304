#include "api/core/run_result.h"

#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

static const struct {
	const char *name;
	int exit_code;
} reasons[] = {
	[RUN_EXITED] = { "exited", 0 },
	[RUN_SIGNALED] = { "signaled", 128 },
	[RUN_TIMEOUT] = { "timeout", 124 },
	[RUN_OUT_OF_MEMORY] = { "out_of_memory", 137 },
	[RUN_OUTPUT_LIMIT] = { "output_limit", 125 },
	[RUN_CANCELLED] = { "cancelled", 125 },
	[RUN_VM_FAILED] = { "vm_failed", 125 },
};

const char *run_reason_name(enum run_reason reason)
{
	return reasons[reason].name;
}

bool run_reason_cuts(enum run_reason reason)
{
	return reason == RUN_OUTPUT_LIMIT || reason == RUN_CANCELLED || reason == RUN_VM_FAILED;
}

void run_result_set(struct run_result *result, enum run_reason reason, const char *format, ...)
{
	va_list args;

	result->reason = reason;
	result->exit_code = reasons[reason].exit_code;
	result->signal = 0;
	va_start(args, format);
	vsnprintf(result->message, sizeof(result->message), format, args);
	va_end(args);
}

void run_result_set_timeout(struct run_result *result, int64_t timeout_ms)
{
	run_result_set(result, RUN_TIMEOUT, "the task was stopped at its timeout of %g s",
		       (double)timeout_ms / 1000);
}

bool run_result_from_agent(struct run_result *result, const json_t *report, int64_t timeout_ms,
			   const struct vm_size *size, struct error *err)
{
	json_int_t wall_ms, cpu_ms, peak;
	int status, timed_out, out_of_memory;

	if (json_unpack((json_t *)report, "{si sb sb sI sI sI}", "status", &status, "timed_out",
			&timed_out, "out_of_memory", &out_of_memory, "wall_ms", &wall_ms, "cpu_ms",
			&cpu_ms, "peak_memory_bytes", &peak) < 0 ||
	    wall_ms < 0 || cpu_ms < 0 || peak < 0 || !(WIFEXITED(status) || WIFSIGNALED(status)))
		return fail_as(err, ERROR_INVALID, "its report of the end is malformed");

	*result = (struct run_result){
		.has_usage = true,
		.wall_ms = wall_ms,
		.cpu_ms = cpu_ms,
		.peak_memory_bytes = peak,
		.was_prestarted = json_is_true(json_object_get(report, "standby")),
	};
	if (timed_out) {
		run_result_set_timeout(result, timeout_ms);
	} else if (out_of_memory) {
		run_result_set(result, RUN_OUT_OF_MEMORY,
			       "the task ran out of memory; its VM has %u MiB", size->memory_mib);
	} else if (WIFSIGNALED(status)) {
		result->reason = RUN_SIGNALED;
		result->signal = WTERMSIG(status);
		result->exit_code = reasons[RUN_SIGNALED].exit_code + result->signal;
	} else {
		result->exit_code = WEXITSTATUS(status);
	}
	return true;
}

static void keep_report(char *text, size_t room, json_t *report)
{
	size_t len = json_dumpb(report, text, room - 1, JSON_COMPACT);

	text[len < room ? len : 0] = '\0';
	json_decref(report);
}

void run_result_add_reports(struct run_result *result, json_t *workspace, json_t *network)
{
	keep_report(result->workspace, sizeof(result->workspace), workspace);
	keep_report(result->network, sizeof(result->network), network);
}

void run_result_from_vmm(struct run_result *result, const struct vmm_report *report)
{
	run_result_set(result, RUN_VM_FAILED, "the VM ended: %s", report->message);
	result->console_len = report->console_len;
	memcpy(result->console, report->console, report->console_len);
}

json_t *run_result_to_json(const char *id, const struct run_result *result)
{
	json_t *object = json_pack("{ss ss si}", "id", id, "reason",
				   run_reason_name(result->reason), "exit_code", result->exit_code);

	if (result->signal)
		json_object_set_new(object, "signal", json_integer(result->signal));
	if (result->message[0])
		json_object_set_new(object, "message", json_text(result->message));
	if (result->console_len > 0)
		json_set_bytes(object, "console", result->console, result->console_len);
	if (result->workspace[0])
		json_object_set_new(object, "workspace", json_loads(result->workspace, 0, NULL));
	if (result->network[0])
		json_object_set_new(object, "network", json_loads(result->network, 0, NULL));
	if (result->was_prestarted)
		json_object_set_new(object, "prestarted", json_true());
	if (result->has_usage)
		json_object_set_new(object, "usage",
				    json_pack("{sI sI sI}", "wall_ms", (json_int_t)result->wall_ms,
					      "cpu_ms", (json_int_t)result->cpu_ms,
					      "peak_memory_bytes",
					      (json_int_t)result->peak_memory_bytes));
	return object;
}

bool run_result_from_json(struct run_result *result, const json_t *object)
{
	const json_t *usage = json_object_get(object, "usage");
	const char *reason, *message = "";
	scoped_buf console = { 0 };
	struct error ignored;

	*result = (struct run_result){
		.has_usage = usage != NULL,
		.was_prestarted = json_is_true(json_object_get(object, "prestarted")),
		.wall_ms = json_integer_value(json_object_get(usage, "wall_ms")),
		.cpu_ms = json_integer_value(json_object_get(usage, "cpu_ms")),
		.peak_memory_bytes =
			json_integer_value(json_object_get(usage, "peak_memory_bytes")),
	};
	if (json_unpack((json_t *)object, "{ss si s?i s?s}", "reason", &reason, "exit_code",
			&result->exit_code, "signal", &result->signal, "message", &message) < 0 ||
	    !json_get_bytes(object, "console", &console, &ignored))
		return false;
	snprintf(result->message, sizeof(result->message), "%s", message);
	run_result_add_reports(result, json_deep_copy(json_object_get(object, "workspace")),
			       json_deep_copy(json_object_get(object, "network")));
	result->console_len = MIN(console.len, sizeof(result->console));
	memcpy(result->console, buf_text(&console), result->console_len);
	while (result->reason < ARRAY_LEN(reasons) && !streq(reason, reasons[result->reason].name))
		result->reason++;
	return result->reason < ARRAY_LEN(reasons);
}
