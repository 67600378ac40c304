#include "api/firecracker/journal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/io.h"
#include "common/text.h"

/* Firecracker's names for the counters of a vmm_traffic. */
static const struct meter {
	const char *group;
	const char *in_count, *in_bytes, *out_count, *out_bytes;
} meters[] = {
	[VMM_DEVICE_DRIVE] = { "block", "read_count", "read_bytes", "write_count", "write_bytes" },
	[VMM_DEVICE_TAP] = { "net", "rx_packets_count", "rx_bytes_count", "tx_packets_count",
			     "tx_bytes_count" },
};

static enum journal_level level_of(const json_t *settings)
{
	const char *level = json_get_text(settings, "level");

	if (streq(level, "Off"))
		return JOURNAL_OFF;
	return streq(level, "Error") || starts_with(level, "Warn") ? JOURNAL_ERROR : JOURNAL_INFO;
}

bool journal_set_logger(struct journal *journal, const json_t *settings, struct error *err)
{
	const char *path = json_get_text(settings, "log_path");

	if (path) {
		int fd = open_outlet(path, err);

		if (fd < 0)
			return false;
		close_fd(&journal->log_fd);
		journal->log_fd = fd;
	}
	journal->level = level_of(settings);
	journal->shows_level = shape_flag(settings, "show_level");
	return true;
}

bool journal_set_metrics(struct journal *journal, const json_t *settings, struct error *err)
{
	if (journal->metrics_fd >= 0)
		return fail_as(err, ERROR_CONFLICT, "the metrics have been set up already");
	journal->metrics_fd = open_outlet(json_get_text(settings, "metrics_path"), err);
	journal->emits_id = shape_flag(settings, "emit_id");
	return journal->metrics_fd >= 0;
}

static bool write_line(int fd, struct buf *line, struct error *err)
{
	buf_add_text(line, "\n");
	return io_write(fd, line->data, line->len, WAIT_UNTIL(0), err);
}

static char *line_head(const struct journal *journal, enum journal_level level)
{
	const char *name = level == JOURNAL_ERROR ? ":ERROR" : ":INFO";
	struct timespec now;
	struct tm local;
	char date[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(date, sizeof(date), "%FT%T", localtime_r(&now.tv_sec, &local));
	return xasprintf("%s.%09ld [%s:main%s] ", date, now.tv_nsec, journal->id,
			 journal->shows_level ? name : "");
}

void journal_log(const struct journal *journal, enum journal_level level, const char *format, ...)
{
	if (journal->log_fd < 0 || level > journal->level)
		return;

	scoped_heap char *head = line_head(journal, level);
	scoped_buf line = { 0 };
	char message[KiB(2)];
	struct error ignored;
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	/* A caller's text must not pass for a line of ours. */
	for (char *end = message; (end = strchr(end, '\n'));)
		*end = ' ';
	buf_add_text(&line, head);
	text_add_printable(&line, message, strlen(message));
	write_line(journal->log_fd, &line, &ignored);
}

static void add_count(json_t *group, const char *name, uint64_t count)
{
	count += shape_count(group, name);
	json_object_set_new(group, name, json_integer((json_int_t)count));
}

static void add_traffic(json_t *metrics, const char *name, const struct meter *meter,
			const struct vmm_traffic *now, const struct vmm_traffic *before)
{
	if (!json_object_get(metrics, name))
		json_object_set_new(metrics, name, json_object());

	json_t *group = json_object_get(metrics, name);

	add_count(group, meter->in_count, now->in_count - before->in_count);
	add_count(group, meter->in_bytes, now->in_bytes - before->in_bytes);
	add_count(group, meter->out_count, now->out_count - before->out_count);
	add_count(group, meter->out_bytes, now->out_bytes - before->out_bytes);
}

bool journal_report(struct journal *journal, const struct blueprint *blueprint,
		    const struct vmm_counters *counters, struct error *err)
{
	scoped_json *metrics = json_pack("{s:I, s:s*}", "utc_timestamp_ms", (json_int_t)wall_ms(),
					 "id", journal->emits_id ? journal->id : NULL);
	scoped_buf line = { 0 };

	for (size_t i = 0; i < blueprint->device_count; i++) {
		const struct device *device = blueprint->device[i];

		if (device->kind >= ARRAY_LEN(meters))
			continue;

		const struct meter *meter = &meters[device->kind];
		scoped_heap char *own = xasprintf("%s_%s", meter->group, device_id(device));

		add_traffic(metrics, own, meter, &counters->device[i], &journal->reported[i]);
		add_traffic(metrics, meter->group, meter, &counters->device[i],
			    &journal->reported[i]);
	}
	json_add_to_buf(&line, metrics);
	if (!write_line(journal->metrics_fd, &line, err))
		return fail_context(err, "cannot write the metrics");
	memcpy(journal->reported, counters->device, sizeof(journal->reported));
	return true;
}

void journal_close(struct journal *journal)
{
	close_fd(&journal->log_fd);
	close_fd(&journal->metrics_fd);
}
