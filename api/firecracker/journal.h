/* Firecracker's log and metrics. A line that a full FIFO will not take is lost. */
#pragma once

#include "api/firecracker/blueprint.h"

enum journal_level { JOURNAL_OFF, JOURNAL_ERROR, JOURNAL_INFO };

struct journal {
	const char *id;
	int log_fd, metrics_fd; /* or -1 */
	enum journal_level level;
	bool shows_level, emits_id;
	struct vmm_traffic reported[VMM_DEVICES_MAX];
};

/* Each takes settings that were checked against its shape. */
bool journal_set_logger(struct journal *journal, const json_t *settings, struct error *err);
bool journal_set_metrics(struct journal *journal, const json_t *settings, struct error *err);

void journal_log(const struct journal *journal, enum journal_level level, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Writes a line of metrics, with what each device has done since the last. */
bool journal_report(struct journal *journal, const struct blueprint *blueprint,
		    const struct vmm_counters *counters, struct error *err);

void journal_close(struct journal *journal);
