/* Bounded JSON, bytes within it, and the entries of files. */
#include "common/file_entry.h"
#include "common/frame.h"
#include "tests/unit/test.h"

static json_t *parse(const char *text)
{
	struct error err;
	json_t *object = json_parse_object(text, strlen(text), &err);

	assert_non_null(object);
	return object;
}

static void expect_refusal(const char *text, enum error_kind kind, const char *reason)
{
	struct error err;

	assert_null(json_parse_object(text, strlen(text), &err));
	assert_int_equal(err.kind, kind);
	assert_contains(err.message, reason);
}

static void add_repeated(struct buf *out, const char *text, size_t count)
{
	while (count-- > 0)
		buf_add_text(out, text);
}

static void only_one_well_formed_object_parses(NO_STATE)
{
	json_decref(parse("\xef\xbb\xbf {}\r\n"));
	expect_refusal("", ERROR_INVALID, "malformed");
	expect_refusal("[]", ERROR_INVALID, "must be an object");
	expect_refusal("{}{}", ERROR_INVALID, "malformed");
	expect_refusal("{\n\"a\":}", ERROR_INVALID, "line 2");
	expect_refusal("{\"a\":1,\"a\":2}", ERROR_INVALID, "duplicate");
	expect_refusal("{\"a\":\"\xff\"}", ERROR_INVALID, "malformed");
	expect_refusal("{\"a\\u0000b\":1}", ERROR_INVALID, "NUL");
	expect_refusal("{\"a\":\"\\", ERROR_INVALID, "malformed");
}

static char *nested(size_t depth)
{
	struct buf text = { 0 };

	add_repeated(&text, "{\"\\\"[\":", depth);
	buf_add_text(&text, "0");
	add_repeated(&text, "}", depth);
	return text.data;
}

static void depth_is_limited_and_brackets_in_strings_do_not_count(NO_STATE)
{
	scoped_heap char *deepest = nested(JSON_DEPTH_MAX);
	scoped_heap char *too_deep = nested(JSON_DEPTH_MAX + 1);

	json_decref(parse(deepest));
	expect_refusal(too_deep, ERROR_INVALID, "nests");
}

static void number_of_values_is_limited(NO_STATE)
{
	scoped_buf text = { 0 };

	buf_add_text(&text, "{\"a\":[");
	add_repeated(&text, "{},", JSON_VALUES_MAX);
	buf_add_text(&text, "{}]}");
	expect_refusal(text.data, ERROR_TOO_LARGE, "keys and values");
}

static void text_with_a_nul_is_not_text(NO_STATE)
{
	scoped_json *object = parse("{\"a\":\"x\", \"b\":\"x\\u0000y\", \"c\":1}");

	assert_string_equal(json_get_text(object, "a"), "x");
	assert_null(json_get_text(object, "b"));
	assert_null(json_get_text(object, "c"));
	assert_null(json_get_text(object, "d"));
}

static void only_bytes_that_are_not_utf8_get_a_twin(NO_STATE)
{
	scoped_json *object = json_object();
	scoped_buf text = { 0 };

	json_set_bytes(object, "a", BYTES("é\0\n"));
	json_set_bytes(object, "b", BYTES("x\xff"));
	json_set_bytes(object, "c", NULL, 0);
	json_add_to_buf(&text, object);
	assert_holds(
		&text,
		"{\"a\":\"é\\u0000\\n\",\"b\":\"x\xef\xbf\xbd\",\"b_base64\":\"eP8=\",\"c\":\"\"}");
}

static void any_bytes_survive_the_round_trip(NO_STATE)
{
	uint64_t seed = 1;
	struct error err;

	for (int round = 0; round < 2000; round++) {
		scoped_json *sent = json_object();
		scoped_buf text = { 0 };
		scoped_buf got = { 0 };
		char bytes[12];
		size_t len = random_below(&seed, sizeof(bytes));

		for (size_t i = 0; i < len; i++)
			bytes[i] = (char)random_below(&seed, round % 2 ? 256 : 128);
		json_set_bytes(sent, "k", bytes, len);
		json_add_to_buf(&text, sent);

		scoped_json *received = parse(text.data);

		assert_true(json_get_bytes(received, "k", &got, &err));
		assert_int_equal(got.len, len);
		assert_memory_equal(buf_text(&got), bytes, len);
	}
}

static void base64_may_be_wrapped_and_is_added_to_what_is_there(NO_STATE)
{
	scoped_json *object = parse("{\"k\":\"likeness\", \"k_base64\":\"YW\\r\\nJjZA==\\n\"}");
	scoped_buf got = { 0 };
	struct error err;

	buf_add_text(&got, ">");
	assert_true(json_get_bytes(object, "k", &got, &err));
	assert_true(json_get_bytes(object, "absent", &got, &err));
	assert_holds(&got, ">abcd");
}

static void anything_but_standard_base64_is_refused(NO_STATE)
{
	static const char *const wrong[] = {
		"1",	    "\"YQ\"",	 "\"YQ=\"", "\"YQ==YQ==\"",
		"\"-_-_\"", "\"Y Q==\"", "\"YWé\"", "\"YW\\u0000Jj\""
	};

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
		scoped_heap char *text = xasprintf("{\"k_base64\":%s}", wrong[i]);
		scoped_json *object = parse(text);
		scoped_buf got = { 0 };
		struct error err;

		if (json_get_bytes(object, "k", &got, &err))
			fail_msg("%s passed for base64", wrong[i]);
		assert_contains(err.message, "\"k_base64\"");
	}
}

static void path_loses_its_empty_and_dot_parts(NO_STATE)
{
	static const char *const paths[][2] = {
		{ "a", "a" },		{ "./a//b/./", "a/b" },
		{ "//./a", "/a" },	{ ".../..a", ".../..a" },
		{ "é b/.c", "é b/.c" },
	};
	struct file_entry entry;
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
		assert_true(file_entry_set_path(&entry, paths[i][0], &err));
		assert_string_equal(entry.path, paths[i][1]);
	}
}

static void path_that_climbs_or_names_nothing_is_refused(NO_STATE)
{
	static const char *const wrong[] = { "", ".", "/", "/./", "..", "../a", "a/..", "a/../b" };
	struct file_entry entry;
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		assert_false(file_entry_set_path(&entry, wrong[i], &err));
}

static void paths_and_names_have_their_limits(NO_STATE)
{
	scoped_buf name = { 0 };
	scoped_buf path = { 0 };
	struct file_entry entry;
	struct error err;

	add_repeated(&name, "n", NAME_BYTES_MAX);
	add_repeated(&path, "/p", PATH_BYTES_MAX / 2);
	assert_true(file_entry_set_path(&entry, name.data, &err));
	assert_true(file_entry_set_path(&entry, path.data, &err));
	buf_add_text(&name, "n");
	buf_add_text(&path, "p");
	assert_false(file_entry_set_path(&entry, name.data, &err));
	assert_false(file_entry_set_path(&entry, path.data, &err));
}

static void entry_has_defaults_by_type(NO_STATE)
{
	scoped_json *file = parse("{\"path\":\"a\"}");
	scoped_json *folder = parse("{\"path\":\"a\", \"type\":\"directory\"}");
	struct file_entry entry;
	struct error err;

	assert_true(file_entry_from_json(&entry, file, &err));
	assert_true(entry.type == FILE_REGULAR && entry.mode == 0644 && entry.mtime_s == 0);
	assert_true(file_entry_from_json(&entry, folder, &err));
	assert_true(entry.type == FILE_DIRECTORY && entry.mode == 0755);
}

static void wrong_entry_is_refused_by_the_name_of_its_field(NO_STATE)
{
	static const char *const wrong[][2] = {
		{ "{}", "\"path\"" },
		{ "{\"path\":1}", "\"path\"" },
		{ "{\"path\":\"a\\u0000/b\"}", "\"path\"" },
		{ "{\"path\":\"a\", \"path_base64\":\"Li4=\"}", "\"..\"" },
		{ "{\"path\":\"a\", \"type\":\"fifo\"}", "\"type\"" },
		{ "{\"path\":\"a\", \"type\":0}", "\"type\"" },
		{ "{\"path\":\"a\", \"type\":\"symlink\"}", "\"target\"" },
		{ "{\"path\":\"a\", \"mode\":2541}", "\"mode\"" },
		{ "{\"path\":\"a\", \"mode\":-1}", "\"mode\"" },
		{ "{\"path\":\"a\", \"mode\":4294967296}", "\"mode\"" },
		{ "{\"path\":\"a\", \"mtime\":1.5}", "\"mtime\"" },
	};
	struct file_entry entry;
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
		scoped_json *object = parse(wrong[i][0]);

		assert_false(file_entry_from_json(&entry, object, &err));
		assert_int_equal(err.kind, ERROR_INVALID);
		assert_contains(err.message, wrong[i][1]);
	}
}

/* Each byte becomes a six-byte escape, and one that is not UTF-8 brings the twin as well. */
static void costliest_entry_fits_a_frame_and_survives(NO_STATE)
{
	struct file_entry sent = { .type = FILE_SYMLINK, .mode = 0700, .mtime_s = -1 }, got;
	scoped_buf text = { 0 };
	struct error err;

	memset(sent.target, '\1', PATH_BYTES_MAX);
	sent.target[0] = '\xff';
	for (size_t i = 0; i < PATH_BYTES_MAX; i++)
		sent.path[i] =
			(char)(i % (NAME_BYTES_MAX + 1) == NAME_BYTES_MAX ? '/' : sent.target[i]);

	scoped_json *object = file_entry_to_json(&sent);

	json_add_to_buf(&text, object);
	assert_true(text.len <= FRAME_JSON_MAX);
	assert_true(file_entry_from_json(&got, object, &err));
	assert_true(got.type == sent.type && got.mode == sent.mode && got.mtime_s == sent.mtime_s);
	assert_string_equal(got.path, sent.path);
	assert_string_equal(got.target, sent.target);
}

static void a_whole_number_may_have_a_point_but_nothing_after_it(NO_STATE)
{
	scoped_json *values =
		json_pack("[f I f f f s]", 420.0, (json_int_t)INT64_MAX, 0.5, 1e300, -1.0, "1");
	int64_t number;

	assert_true(json_is_whole(json_array_get(values, 0), 0, 511, &number) && number == 420);
	assert_true(json_is_whole(json_array_get(values, 1), 0, INT64_MAX, &number) &&
		    number == INT64_MAX);
	for (size_t i = 2; i <= json_array_size(values); i++)
		assert_false(json_is_whole(json_array_get(values, i), 0, INT64_MAX, &number));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_whole_number_may_have_a_point_but_nothing_after_it),
		cmocka_unit_test(only_one_well_formed_object_parses),
		cmocka_unit_test(depth_is_limited_and_brackets_in_strings_do_not_count),
		cmocka_unit_test(number_of_values_is_limited),
		cmocka_unit_test(text_with_a_nul_is_not_text),
		cmocka_unit_test(only_bytes_that_are_not_utf8_get_a_twin),
		cmocka_unit_test(any_bytes_survive_the_round_trip),
		cmocka_unit_test(base64_may_be_wrapped_and_is_added_to_what_is_there),
		cmocka_unit_test(anything_but_standard_base64_is_refused),
		cmocka_unit_test(path_loses_its_empty_and_dot_parts),
		cmocka_unit_test(path_that_climbs_or_names_nothing_is_refused),
		cmocka_unit_test(paths_and_names_have_their_limits),
		cmocka_unit_test(entry_has_defaults_by_type),
		cmocka_unit_test(wrong_entry_is_refused_by_the_name_of_its_field),
		cmocka_unit_test(costliest_entry_fits_a_frame_and_survives),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
