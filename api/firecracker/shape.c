#include "api/firecracker/shape.h"

#include <string.h>

#include "common/scope.h"

#define INVALID(err, ...) (fail_as(err, ERROR_INVALID, __VA_ARGS__), NULL)

bool refuse_feature(const char *feature, struct error *err)
{
	return fail_as(err, ERROR_INVALID, "Mayfly does not support %s", feature);
}

static json_t *refuse_field(const struct field *field, struct error *err)
{
	refuse_feature(field->unsupported, err);
	fail_context(err, "\"%s\"", field->name);
	return NULL;
}

static json_t *check_flag(const struct field *field, json_t *value, struct error *err)
{
	if (!json_is_boolean(value))
		return INVALID(err, "\"%s\" must be true or false", field->name);
	return field->unsupported && json_is_true(value) ? refuse_field(field, err) : value;
}

static json_t *check_word(const struct field *field, json_t *value, struct error *err)
{
	int (*compare)(const char *, const char *) = field->ignores_case ? strcasecmp : strcmp;
	const char *text = json_string_value(value);
	bool is_text = text && strlen(text) == json_string_length(value);
	scoped_buf choices = { 0 };

	for (const char *const *word = field->words; *word; word++) {
		if (is_text && compare(text, *word) == 0)
			return field->unsupported && word != field->words ? refuse_field(field, err)
									  : json_string(*word);
		buf_add_text(&choices, choices.len ? ", " : "");
		buf_add_text(&choices, *word);
	}
	return INVALID(err, "\"%s\" must be one of %s", field->name, choices.data);
}

static json_t *check_count(const struct field *field, json_t *value, struct error *err)
{
	uint64_t count = (uint64_t)json_integer_value(value);

	if (!json_is_integer(value) || count < field->min || count > field->max)
		return INVALID(err, "\"%s\" must be a whole number from %lu to %lu", field->name,
			       field->min, field->max);
	return json_incref(value);
}

static json_t *check_text(const struct field *field, json_t *value, struct error *err)
{
	const char *text = json_string_value(value);
	size_t len = json_string_length(value);

	if (!text || strlen(text) != len || len < field->min || len > field->max)
		return INVALID(err, "\"%s\" must be a string of %lu to %lu bytes, without a NUL",
			       field->name, field->min, field->max);
	if (field->alphabet && strspn(text, field->alphabet) != len)
		return INVALID(err, "\"%s\" may have only the characters %s", field->name,
			       field->alphabet);
	return json_incref(value);
}

/* Takes `step`. A trail is laid from the fault outwards. */
static json_t *blame(json_t *trail, json_t *step)
{
	json_array_insert_new(trail, 0, step);
	return NULL;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the shapes are, whatever the input is. */

static json_t *check_object(const struct field *field, json_t *value, json_t *trail,
			    struct error *err)
{
	if (!json_is_object(value))
		return INVALID(err, "\"%s\" must be %s", field->name,
			       field->kind == FIELD_LIST ? "a list of objects" : "an object");

	json_t *checked =
		field->shape ? shape_check(field->shape, value, trail, err) : json_incref(value);

	if (!checked)
		fail_context(err, "\"%s\"", field->name);
	return checked;
}

static json_t *check_list(const struct field *field, json_t *value, json_t *trail,
			  struct error *err)
{
	scoped_json *list = json_array();

	if (!json_is_array(value) || json_array_size(value) > field->max)
		return INVALID(err, "\"%s\" must be a list of at most %lu objects", field->name,
			       field->max);
	for (size_t i = 0; i < json_array_size(value); i++)
		if (json_array_append_new(
			    list, check_object(field, json_array_get(value, i), trail, err)) < 0)
			return blame(trail, json_integer((json_int_t)i));
	return take(list);
}

static json_t *default_of(const struct field *field, struct error *err)
{
	if (field->is_required)
		return INVALID(err, "\"%s\" is missing", field->name);
	if (field->kind == FIELD_FLAG)
		return json_false();
	if (field->kind == FIELD_WORD)
		return json_string(field->words[0]);
	return field->is_zero_if_absent ? json_integer(0) : json_null();
}

static bool is_empty(const json_t *value)
{
	return (json_is_array(value) || json_is_object(value)) &&
	       json_array_size(value) + json_object_size(value) == 0;
}

static json_t *check_field(const struct field *field, json_t *value, json_t *trail,
			   struct error *err)
{
	if (!value)
		return default_of(field, err);
	switch (field->kind) {
	case FIELD_FLAG:
		return check_flag(field, value, err);
	case FIELD_WORD:
		return check_word(field, value, err);
	case FIELD_COUNT:
		return check_count(field, value, err);
	case FIELD_TEXT:
		return check_text(field, value, err);
	case FIELD_OBJECT:
		return check_object(field, value, trail, err);
	case FIELD_LIST:
		return check_list(field, value, trail, err);
	case FIELD_ABSENT:
		break;
	}
	return is_empty(value) ? json_null() : refuse_field(field, err);
}

static bool check_known(const struct field *shape, const char *key, struct error *err)
{
	scoped_buf names = { 0 };

	for (const struct field *field = shape; field->name; field++) {
		if (streq(field->name, key))
			return true;
		buf_add_text(&names, names.len ? ", " : "");
		buf_add_text(&names, field->name);
	}
	return fail_as(err, ERROR_INVALID, "unknown field \"%.100s\"; the fields are %s", key,
		       names.data);
}

json_t *shape_check(const struct field *shape, json_t *object, json_t *trail, struct error *err)
{
	scoped_json *checked = json_object();
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value)
		if (!check_known(shape, key, err))
			return blame(trail, json_string(key));
	for (const struct field *field = shape; field->name; field++) {
		value = check_field(field, shape_member(object, field->name), trail, err);
		if (!value)
			return blame(trail, json_string(field->name));
		json_object_set_new(checked, field->name, value);
	}
	return take(checked);
}

/* NOLINTEND(misc-no-recursion) */

bool shape_flag(const json_t *object, const char *name)
{
	return json_is_true(json_object_get(object, name));
}

uint64_t shape_count(const json_t *object, const char *name)
{
	return (uint64_t)json_integer_value(json_object_get(object, name));
}

json_t *shape_member(const json_t *object, const char *name)
{
	json_t *value = json_object_get(object, name);

	return json_is_null(value) ? NULL : value;
}

bool shape_says(const json_t *object, const char *name, const char *text)
{
	const char *said = json_get_text(object, name);

	return said && text && streq(said, text);
}

json_t *shape_merged(json_t *base, json_t *changes)
{
	json_t *merged = json_copy(base), *value;
	const char *name;

	json_object_foreach(changes, name, value)
		if (!json_is_null(value))
			json_object_set(merged, name, value);
	return merged;
}
