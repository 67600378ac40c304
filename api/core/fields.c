#include "api/core/fields.h"

#include "common/scope.h"

static bool fail_unknown(const char *key, const char *const *known, struct error *err)
{
	scoped_buf list = { 0 };

	for (; *known; known++)
		if (!ends_with(*known, "_base64")) {
			buf_add_text(&list, list.len > 0 ? ", " : "");
			buf_add_text(&list, *known);
		}
	return fail_as(err, ERROR_INVALID, "there is no field \"%.100s\"; the fields are %s", key,
		       buf_text(&list));
}

bool fields_check(json_t *object, const char *const *known, struct error *err)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(object, next, key, value) {
		const char *const *name = known;

		while (*name && !streq(*name, key))
			name++;
		if (!*name)
			return fail_unknown(key, known, err);
		if (json_is_null(value))
			json_object_del(object, key);
	}
	return true;
}

bool field_flag(const json_t *object, const char *key, bool *flag, struct error *err)
{
	const json_t *value = json_object_get(object, key);

	if (json_is_boolean(value))
		*flag = json_is_true(value);
	return !value || json_is_boolean(value) ||
	       fail_as(err, ERROR_INVALID, "\"%s\" must be true or false", key);
}

bool field_count(const json_t *object, const char *key, uint32_t min, uint32_t max, uint32_t *count,
		 struct error *err)
{
	const json_t *value = json_object_get(object, key);
	int64_t number;

	if (!value)
		return true;
	if (!json_is_whole(value, min, max, &number))
		return fail_as(err, ERROR_INVALID, "\"%s\" must be a whole number from %u to %u",
			       key, min, max);
	*count = (uint32_t)number;
	return true;
}

bool field_seconds(const json_t *object, const char *key, int64_t max_ms, int64_t *ms,
		   struct error *err)
{
	const json_t *value = json_object_get(object, key);
	double number = json_number_value(value) * 1000;

	if (!value)
		return true;
	if (number <= 0 || number > (double)max_ms)
		return fail_as(err, ERROR_INVALID, "\"%s\" must be a number above 0 and up to %ld",
			       key, max_ms / 1000);
	*ms = MAX((int64_t)number, 1);
	return true;
}

bool field_text(const json_t *object, const char *key, const char **text, struct error *err)
{
	if (!json_object_get(object, key))
		return true;
	*text = json_get_text(object, key);
	return *text || fail_as(err, ERROR_INVALID, "\"%s\" must be a string without a NUL", key);
}

bool field_choice(const json_t *object, const char *key, const char *first, const char *second,
		  bool *is_second, struct error *err)
{
	const char *text = *is_second ? second : first;

	if (!field_text(object, key, &text, err))
		return false;
	*is_second = streq(text, second);
	return *is_second || streq(text, first) ||
	       fail_as(err, ERROR_INVALID, "\"%s\" must be %s or %s", key, first, second);
}

bool field_bytes(const json_t *object, const char *key, struct buf *bytes, bool *present,
		 struct error *err)
{
	scoped_heap char *twin = xasprintf("%s_base64", key);

	if (present)
		*present = json_object_get(object, key) || json_object_get(object, twin);
	return json_get_bytes(object, key, bytes, err);
}
