/*
 * JSON text that is made as it is read. Bytes can take six times their size once they are escaped,
 * so they are kept as they are until then. Zeroed is empty.
 */
#pragma once

#include "common/json.h"

struct lazy_json {
	struct buf syntax;
	struct lazy_piece *pieces;
	size_t count, capacity;
	size_t next; /* to be read */
};

void lazy_json_release(struct lazy_json *json);

/* Adds text as it is. */
void lazy_json_add(struct lazy_json *json, const char *syntax);

/* Adds an object that has members, all but its closing brace. */
void lazy_json_open(struct lazy_json *json, const json_t *object);

/* Adds members to that, as json_set_bytes() would. `bytes` may grow, but must last until read. */
void lazy_json_add_bytes(struct lazy_json *json, const char *key, const struct buf *bytes,
			 size_t start, size_t len);

/* Adds some more of the text to `out`. False at its end. */
bool lazy_json_read(struct lazy_json *json, struct buf *out);
