#include "cli/show.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "common/scope.h"
#include "common/text.h"

#define COLUMN_GAP 3
#define OMISSIONS_NAMED 20

void show_json(const json_t *value)
{
	scoped_heap char *text = show_as_json(value);

	puts(text);
}

void show_line(const char *text)
{
	scoped_json *value = json_text(text);
	scoped_heap char *line = show_as_text(value);

	puts(line);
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

char *show_bytes(uint64_t bytes)
{
	const char *unit = "BKMGTPE";
	double size = (double)bytes;

	for (; size >= 1024; unit++)
		size /= 1024;
	return xasprintf("%.*f%c", *unit != 'B' && size < 10, size, *unit);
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

/* JSON lets the control characters from U+0080 on stand as they are, and a terminal obeys them. */
char *show_as_json(const json_t *value)
{
	size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) |
		       (isatty(STDOUT_FILENO) ? JSON_ENSURE_ASCII : 0);

	return json_dumps(value, flags) ?: xstrdup("null");
}

char *show_as_count(const json_t *value)
{
	return json_is_number(value) ? xasprintf("%.0f", json_number_value(value)) : xstrdup("-");
}

char *show_as_bytes(const json_t *value)
{
	return json_is_integer(value) ? show_bytes((uint64_t)json_integer_value(value))
				      : xstrdup("-");
}

char *show_as_mib(const json_t *value)
{
	long long mib = json_integer_value(value);

	return mib % 1024 || mib == 0 ? xasprintf("%lldM", mib) : xasprintf("%lldG", mib / 1024);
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

char *show_as_labels(const json_t *labels)
{
	scoped_buf pairs = { 0 };
	const json_t *value;
	const char *key;

	json_object_foreach((json_t *)labels, key, value) {
		scoped_heap char *pair = xasprintf("%s%s=%s", pairs.len ? "," : "", key,
						   json_string_value(value) ?: "");

		buf_add_text(&pairs, pair);
	}

	scoped_json *text = pairs.len ? json_text(pairs.data) : NULL;

	return show_as_text(text);
}

static const json_t *look_up(const json_t *object, const char *key)
{
	if (!key)
		return object;
	for (const char *dot; (dot = strchr(key, '.')); key = dot + 1)
		object = json_object_getn(object, key, (size_t)(dot - key));
	return json_object_get(object, key);
}

/* Line 0 has the titles. */
static char *make_cell(const struct show_column *column, const json_t *rows, size_t line)
{
	if (line == 0)
		return xstrdup(column->title);
	return column->format(look_up(json_array_get(rows, line - 1), column->key));
}

void show_page(struct show_pages *table, const json_t *rows)
{
	const struct show_column *columns = table->columns;
	size_t first = table->has_begun, last = json_array_size(rows);

	for (size_t line = first; line <= last; line++) {
		for (size_t i = 0; columns[i + 1].title; i++) {
			scoped_heap char *cell = make_cell(&columns[i], rows, line);

			assert(i + 1 < SHOW_COLUMNS_MAX);
			table->widths[i] = MAX(table->widths[i], strlen(cell) + COLUMN_GAP);
		}
	}
	for (size_t line = first; line <= last; line++) {
		for (size_t i = 0; columns[i].title; i++) {
			scoped_heap char *cell = make_cell(&columns[i], rows, line);

			printf("%-*s", (int)table->widths[i], cell);
		}
		putchar('\n');
	}
	table->has_begun = true;
}

void show_table(const struct show_column *columns, const json_t *rows)
{
	show_page(&(struct show_pages){ .columns = columns }, rows);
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
