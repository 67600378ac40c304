/* Holds a JSON object to a table of its fields, so that whoever reads it later need not check. */
#pragma once

#include "common/json.h"

enum field_kind {
	FIELD_FLAG,   /* false if absent */
	FIELD_WORD,   /* one of `words`; the first if absent */
	FIELD_COUNT,  /* from `min` to `max` */
	FIELD_TEXT,   /* of `min` to `max` bytes, none of them a NUL */
	FIELD_OBJECT, /* of `shape`, or of any if that is NULL */
	FIELD_LIST,   /* of at most `max` such objects */
	FIELD_ABSENT, /* or empty */
};

/* A shape is a table of these that ends with a zeroed one. */
struct field {
	const char *name;
	enum field_kind kind;
	bool is_required;
	bool is_zero_if_absent; /* a count */
	bool ignores_case;	/* a word */
	uint64_t min, max;
	const char *const *words;
	const char *alphabet; /* of a text; NULL for any */
	const struct field *shape;

	/*
	 * Firecracker has this feature and we do not, so the field may only say what absence does.
	 */
	const char *unsupported;
};

/*
 * Returns a new object that has every field of `shape`: null for one that is absent and has no
 * default. A null counts as absent. A failure is ERROR_INVALID, and adds to the array `trail`,
 * unless that is NULL, the keys and indexes that lead to the fault.
 */
json_t *shape_check(const struct field *shape, json_t *object, json_t *trail, struct error *err);

/* These read what shape_check() returned. What is absent, or in a NULL object, is 0 or NULL. */
bool shape_flag(const json_t *object, const char *name);
uint64_t shape_count(const json_t *object, const char *name);
json_t *shape_member(const json_t *object, const char *name);
bool shape_says(const json_t *object, const char *name, const char *text);

/* A new object: `base`, with whatever is not null in `changes`. */
json_t *shape_merged(json_t *base, json_t *changes);

/* The one way to say that Firecracker has `feature` and we do not. False. */
bool refuse_feature(const char *feature, struct error *err);
