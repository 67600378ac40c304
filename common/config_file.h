/*
 * A file of settings, one `key = value` a line.
 *
 * A comment runs from a # or ; that begins a word to the end of the line. A value may stand in
 * single or double quotes, within which nothing is special. Keys are read in lower case, with - for
 * _. The text is UTF-8, with or without a byte order mark, and its lines may end as on any system.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#define CONFIG_BYTES_MAX KiB(64)

struct config_entry {
	const char *key, *value; /* neither is empty */
	unsigned line;
};

/* Zeroed is a file without entries. */
struct config_file {
	const char *path;
	struct buf text;
	struct config_entry *entries;
	size_t count;
};

#define scoped_config __attribute__((cleanup(config_file_release))) struct config_file

/* A key that is set twice is an error. `path` stays the caller's. Release it on failure too. */
bool config_file_read(struct config_file *file, const char *path, struct error *err);
void config_file_release(struct config_file *file);

/* NULL if the key is not set. */
const struct config_entry *config_file_find(const struct config_file *file, const char *key);

/* Puts the file's name and `line` before the message. Returns false. */
bool config_file_blame(const struct config_file *file, unsigned line, struct error *err);
