/* Ways to show the user things. Whatever came from elsewhere is made safe for a terminal. */
#pragma once

#include "common/json.h"

/* Prints `value` as one line of standard output. */
void show_json(const json_t *value);

/* The same for a name or an id. */
void show_line(const char *text);

/* Writes another program's lines to standard error, set off from Mayfly's own. */
void show_quoted(const char *text, size_t len);

/* A size such as "980B" or "1.5M", which the caller frees. */
char *show_bytes(uint64_t bytes);

#define SHOW_COLUMNS_MAX 16

/* A list of these ends with one that has no title. */
struct show_column {
	const char *title;
	const char *key; /* "a.b" is the key b of the object under a; NULL is the whole row */

	/* Makes a cell, which the caller frees, of the value under `key`. That may be NULL. */
	char *(*format)(const json_t *value);
};

char *show_as_text(const json_t *value);
char *show_as_json(const json_t *value);
char *show_as_count(const json_t *value);
char *show_as_bytes(const json_t *value);
char *show_as_mib(const json_t *value);
char *show_as_ms(const json_t *value);
char *show_as_labels(const json_t *labels);

/* Prints the titles, and a row for each object in the array `rows`. */
void show_table(const struct show_column *columns, const json_t *rows);

/* A table that comes in parts. A column widens when a later part needs it to. */
struct show_pages {
	const struct show_column *columns; /* the rest starts zeroed */
	size_t widths[SHOW_COLUMNS_MAX];
	bool has_begun;
};

void show_page(struct show_pages *table, const json_t *rows);

/* Files that were not copied. The first few are named and the rest counted. Zeroed is none. */
struct show_omissions {
	size_t count;
};

void show_omission(struct show_omissions *omissions, const char *path, const char *why);
void show_omissions_end(const struct show_omissions *omissions);
