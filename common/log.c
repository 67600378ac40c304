#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"
#include "common/text.h"

/* Like standard error itself these belong to the process and the thread, not to any caller. */
static bool uses_json;
static _Thread_local char request_id[LOG_REQUEST_ID_CHARS + 1];

void log_use_json(void)
{
	uses_json = true;
}

void log_set_request_id(const char *id)
{
	snprintf(request_id, sizeof(request_id), "%s", id);
}

const char *log_request_id(void)
{
	return request_id;
}

/* As a JSON string. Programs that have no JSON library log too. */
static void add_quoted(struct buf *line, const char *text)
{
	static const char special[] = "\"\\\n\t", letters[] = "\"\\nt";
	scoped_buf printable = { 0 };

	text_add_printable(&printable, text, strlen(text));
	buf_add_text(line, "\"");
	for (const char *at = buf_text(&printable); *at; at++) {
		const char *found = strchr(special, *at);

		buf_add_text(line, found ? "\\" : "");
		buf_add(line, found ? &letters[found - special] : at, 1);
	}
	buf_add_text(line, "\"");
}

static bool is_plain_word(const char *text)
{
	while (*text > ' ' && *text < 0x7f && !strchr("\"\\=", *text))
		text++;
	return !*text;
}

static void add_field(struct buf *line, const struct log_field *field)
{
	char number[32];

	if (field->text && !*field->text)
		return;
	buf_add_text(line, uses_json ? ",\"" : " ");
	buf_add_text(line, field->name);
	buf_add_text(line, uses_json ? "\":" : "=");
	if (!field->text) {
		snprintf(number, sizeof(number), "%.15g", field->number);
		buf_add_text(line, number);
	} else if (uses_json || !is_plain_word(field->text)) {
		add_quoted(line, field->text);
	} else {
		buf_add_text(line, field->text);
	}
}

static void add_opening(struct buf *line, const char *message)
{
	char time[TIME_TEXT_BYTES];

	if (uses_json) {
		buf_add_text(line, "{\"time\":");
		add_quoted(line, time_to_text(wall_ms(), time));
		add_field(line, &(struct log_field){ "message", .text = message });
	} else {
		buf_add_text(line, program_invocation_short_name);
		buf_add_text(line, ": ");
		text_add_printable(line, message, strlen(message));
	}
}

void log_event(const char *message, const struct log_field *fields)
{
	scoped_buf line = { 0 };
	struct error ignored;

	add_opening(&line, message);
	for (; fields && fields->name; fields++)
		add_field(&line, fields);
	add_field(&line, &(struct log_field){ "request_id", .text = request_id });
	buf_add_text(&line, uses_json ? "}\n" : "\n");
	io_write(STDERR_FILENO, line.data, line.len, WAIT_FOREVER, &ignored);
}

void log_line(const char *format, ...)
{
	char message[KiB(8)];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	log_event(message, NULL);
}
