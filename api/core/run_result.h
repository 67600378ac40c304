/* How a run ended. */
#pragma once

#include "common/json.h"
#include "common/vmm_protocol.h"

enum run_reason {
	RUN_EXITED,
	RUN_SIGNALED,
	RUN_TIMEOUT,
	RUN_OUT_OF_MEMORY,
	RUN_OUTPUT_LIMIT,
	RUN_CANCELLED,
	RUN_VM_FAILED,
};

#define RUN_REASON_COUNT (RUN_VM_FAILED + 1)

struct run_result {
	enum run_reason reason;
	int exit_code;
	int signal;
	char message[sizeof((struct error){ 0 }.message)]; /* empty if the task ended by itself */

	/* The guest's own account, if it lived to give one. */
	bool has_usage, was_prestarted;
	int64_t wall_ms, cpu_ms, peak_memory_bytes;

	/* JSON text, so that a result can be copied; empty if there is nothing to tell. */
	char workspace[CONFLICTS_BYTES_MAX + KiB(8)];
	char network[REFUSALS_BYTES_MAX + 1];

	size_t console_len;
	char console[CONSOLE_TAIL_BYTES];
};

const char *run_reason_name(enum run_reason reason);

/* Whether the run was cut short at some moment, so that its last file may not be whole. */
bool run_reason_cuts(enum run_reason reason);

/* For a run that did not end by itself. Keeps the usage. */
void run_result_set(struct run_result *result, enum run_reason reason, const char *format, ...)
	PRINTF_LIKE(3, 4);

void run_result_set_timeout(struct run_result *result, int64_t timeout_ms);

/* From the agent's FRAME_ENDED, for a run with these limits. */
bool run_result_from_agent(struct run_result *result, const json_t *report, int64_t timeout_ms,
			   const struct vm_size *size, struct error *err);

/* Takes both reports. Either may be NULL. */
void run_result_add_reports(struct run_result *result, json_t *workspace, json_t *network);

void run_result_from_vmm(struct run_result *result, const struct vmm_report *report);

/* As the API gives it, without output and files. Results are stored in this form too. */
json_t *run_result_to_json(const char *id, const struct run_result *result);
bool run_result_from_json(struct run_result *result, const json_t *object);
