#include "tests/bench/stopwatch/expected.h"

bool expected_check(const json_t *order, const char *text, size_t len, struct error *err)
{
	scoped_json *answer = json_parse_object(text, len, err);
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(order, "expected"), key, value)
		if (!json_equal(json_object_get(answer, key), value))
			return fail(err, "a wrong \"%s\" in %.*s", key, (int)len, text);
	return answer;
}
