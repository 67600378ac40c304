/*
 * JSON by jansson, plus bounded parsing and a way to carry bytes.
 *
 * Bytes under the key "k" travel as text in "k". Where they are not UTF-8, that text is only a
 * likeness, and "k_base64" has them exactly.
 */
#pragma once

#include <jansson.h>

#include "common/buf.h"
#include "common/error.h"

#define scoped_json json_auto_t

#define JSON_MEMBER_BYTES 200 /* about what each takes in memory, beside its text */

/* Each parses one, within JSON_DEPTH_MAX and JSON_VALUES_MAX. Strings may hold NULs. */
json_t *json_parse(const char *text, size_t len, struct error *err);
json_t *json_parse_object(const char *text, size_t len, struct error *err);

/* Adds the compact form of `value`, which has no newline, to `out`. */
void json_add_to_buf(struct buf *out, const json_t *value);

/* A new string from any C string, repaired if it is not UTF-8. */
json_t *json_text(const char *text);

/* The string under `key`; NULL if there is none, or it holds a NUL. */
const char *json_get_text(const json_t *object, const char *key);

void json_set_bytes(json_t *object, const char *key, const char *bytes, size_t len);

/* Adds the bytes under `key`, if any, to `out`. */
bool json_get_bytes(const json_t *object, const char *key, struct buf *out, struct error *err);

/*
 * Whether `value` is a whole number from `min` to `max`, which then goes to `*number`. Some
 * languages write every number with a point, so 512.0 is one.
 */
bool json_is_whole(const json_t *value, int64_t min, int64_t max, int64_t *number);
