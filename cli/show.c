#include "cli/show.h"

#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "common/scope.h"
#include "common/text.h"

#define COLUMN_GAP 3
#define OMISSIONS_NAMED 20

void show_json(const json_t *value)
{
	scoped_buf text = { 0 };

	json_add_to_buf(&text, value);
	puts(buf_text(&text));
}

void show_quoted(const char *text, size_t len)
{
	for (const char *end = text + len; text < end;) {
		const char *newline = memchr(text, '\n', (size_t)(end - text));
		size_t line_len = (size_t)((newline ? newline : end) - text);
		bool has_return = line_len > 0 && text[line_len - 1] == '\r';
		scoped_buf line = { 0 };

		text_add_printable(&line, text, line_len - has_return);
		fprintf(stderr, "  | %s\n", buf_text(&line));
		text = newline ? newline + 1 : end;
	}
}

char *show_as_text(const json_t *value)
{
	scoped_buf text = { 0 };

	if (!json_is_string(value))
		return xstrdup("-");
	text_add_printable(&text, json_string_value(value), json_string_length(value));

	char *cell = xstrdup(buf_text(&text));

	for (char *at = cell; (at = strpbrk(at, "\n\t"));)
		*at = ' ';
	return cell;
}

char *show_as_count(const json_t *value)
{
	return xasprintf("%lld", json_integer_value(value));
}

char *show_as_mib(const json_t *value)
{
	long long mib = json_integer_value(value);

	return mib % 1024 ? xasprintf("%lldM", mib) : xasprintf("%lldG", mib / 1024);
}

char *show_as_ms(const json_t *value)
{
	long long seconds = json_integer_value(value) / 1000, minutes = seconds / 60;

	if (minutes == 0)
		return xasprintf("%llds", seconds);
	if (minutes < 60)
		return xasprintf("%lldm%02llds", minutes, seconds % 60);
	return xasprintf("%lldh%02lldm", minutes / 60, minutes % 60);
}

/* Line 0 has the titles. */
static char *make_cell(const struct show_column *column, const json_t *rows, size_t line)
{
	if (line == 0)
		return xstrdup(column->title);
	return column->format(json_object_get(json_array_get(rows, line - 1), column->key));
}

void show_table(const struct show_column *columns, size_t count, const json_t *rows)
{
	scoped_heap size_t *widths = xcalloc(count, sizeof(*widths));
	size_t lines = json_array_size(rows) + 1;

	for (size_t line = 0; line < lines; line++) {
		for (size_t i = 0; i + 1 < count; i++) {
			scoped_heap char *cell = make_cell(&columns[i], rows, line);

			widths[i] = MAX(widths[i], strlen(cell) + COLUMN_GAP);
		}
	}
	for (size_t line = 0; line < lines; line++) {
		for (size_t i = 0; i < count; i++) {
			scoped_heap char *cell = make_cell(&columns[i], rows, line);

			printf("%-*s", (int)widths[i], cell);
		}
		putchar('\n');
	}
}

void show_omission(struct show_omissions *omissions, const char *path, const char *why)
{
	if (omissions->count++ < OMISSIONS_NAMED)
		log_line("left out %s: %s", path, why);
}

void show_omissions_end(const struct show_omissions *omissions)
{
	if (omissions->count > OMISSIONS_NAMED)
		log_line("left out %zu more", omissions->count - OMISSIONS_NAMED);
}
