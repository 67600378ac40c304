/* Text that may not be UTF-8, numbers as people type them, and the messages of errors. */
#include "common/text.h"
#include "common/units.h"
#include "tests/unit/test.h"

#define BAD "\xef\xbf\xbd"

static void utf8_ends_where_the_standard_says(NO_STATE)
{
	static const char *const good[] = { "",
					    "\x7f",
					    "\xc2\x80",
					    "\xe0\xa0\x80",
					    "\xed\x9f\xbf",
					    "\xee\x80\x80",
					    "\xf0\x90\x80\x80",
					    "\xf4\x8f\xbf\xbf" };
	static const char *const bad[] = { "\x80",
					   "\xc1\xbf",
					   "\xc2",
					   "\xe0\x9f\xbf",
					   "\xe1\x80z",
					   "\xed\xa0\x80",
					   "\xf0\x8f\xbf\xbf",
					   "\xf4\x90\x80\x80",
					   "\xf5\x80\x80\x80" };

	for (size_t i = 0; i < ARRAY_LEN(good); i++)
		assert_true(text_is_utf8(good[i], strlen(good[i])));
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(text_is_utf8(bad[i], strlen(bad[i])));
}

static void repair_replaces_each_stray_byte_and_nothing_else(NO_STATE)
{
	scoped_buf out = { 0 };

	text_add_repaired(&out, BYTES("\xffé\0\xe2\x82z\xf0\x9f"));
	assert_holds(&out, BAD "é\0" BAD BAD "z" BAD BAD);
}

static void printable_text_cannot_drive_a_terminal(NO_STATE)
{
	scoped_buf out = { 0 };

	text_add_printable(&out, BYTES("\x1b[2J\r\0\x7f\xc2\x9b\x9b\t£\n"));
	assert_holds(&out, "\\x1b[2J\\x0d\\x00\\x7f\\x9b" BAD "\t£\n");
}

static void unfinished_tail_is_what_a_cut_leaves_of_a_character(NO_STATE)
{
	static const char text[] = "aé€😀";
	static const size_t tails[] = { 0, 0, 1, 0, 1, 2, 0, 1, 2, 3, 0 };

	for (size_t len = 0; len < ARRAY_LEN(tails); len++)
		assert_int_equal(text_unfinished_tail(text, len), tails[len]);
	assert_int_equal(text_unfinished_tail(BYTES("\xed\xa0")), 0);
	assert_int_equal(text_unfinished_tail(BYTES("\x80\x80\x80")), 0);
}

static void count_is_plain_digits_within_its_range(NO_STATE)
{
	static const char *const wrong[] = { "",   "0",	 "33",	"-1",  "+1",
					     " 1", "1 ", "1.0", "0x1", "18446744073709551617" };
	struct error err;
	uint64_t count;

	assert_true(parse_count("1", 1, 32, &count, &err) && count == 1);
	assert_true(parse_count("032", 1, 32, &count, &err) && count == 32);
	assert_true(parse_count("18446744073709551615", 0, UINT64_MAX, &count, &err));
	assert_false(parse_count("18446744073709551616", 0, UINT64_MAX, &count, &err));
	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		assert_false(parse_count(wrong[i], 1, 32, &count, &err));
}

struct quantity {
	const char *text;
	int64_t value;
};

static void size_is_rounded_up_to_mib(NO_STATE)
{
	static const struct quantity sizes[] = {
		{ "512", 512 },	  { "512M", 512 },   { "1.5G", 1536 },
		{ "2GiB", 2048 }, { "1g", 1024 },    { "1k", 1 },
		{ "1025kb", 2 },  { ".5t", 524288 }, { "0", 0 },
	};
	struct error err;
	uint64_t mib;

	for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
		assert_true(parse_mib(sizes[i].text, &mib, &err));
		assert_int_equal(mib, sizes[i].value);
	}
	assert_false(parse_mib("1G512M", &mib, &err));
}

static void duration_is_the_sum_of_its_terms(NO_STATE)
{
	static const struct quantity durations[] = {
		{ "90", 90000 },    { "500ms", 500 },	  { "0.1s", 100 },     { "1.5m", 90000 },
		{ "2min", 120000 }, { "1h30m", 5400000 }, { "2d", 172800000 },
	};
	struct error err;
	int64_t ms;

	for (size_t i = 0; i < ARRAY_LEN(durations); i++) {
		assert_true(parse_duration(durations[i].text, &ms, &err));
		assert_int_equal(ms, durations[i].value);
	}
}

static void what_only_strtod_would_take_is_no_quantity(NO_STATE)
{
	static const char *const wrong[] = { "",     ".",    "m",   "-1",
					     "1e3",  "0x10", "inf", "nan",
					     "1..2", "1 m",  "1x",  "99999999999999999999" };
	struct error err;
	uint64_t mib;
	int64_t ms;

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
		assert_false(parse_mib(wrong[i], &mib, &err));
		assert_false(parse_duration(wrong[i], &ms, &err));
		assert_int_equal(err.kind, ERROR_INVALID);
	}
}

static void context_keeps_the_kind_and_never_crowds_out_the_cause(NO_STATE)
{
	struct error err;

	errno = EPIPE;
	fail_errno(&err, "cannot write");
	fail_context(&err, "%05000d", 0);
	assert_int_equal(err.kind, ERROR_CLOSED);
	assert_true(ends_with(err.message, "0: cannot write: Broken pipe"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(utf8_ends_where_the_standard_says),
		cmocka_unit_test(repair_replaces_each_stray_byte_and_nothing_else),
		cmocka_unit_test(printable_text_cannot_drive_a_terminal),
		cmocka_unit_test(unfinished_tail_is_what_a_cut_leaves_of_a_character),
		cmocka_unit_test(count_is_plain_digits_within_its_range),
		cmocka_unit_test(size_is_rounded_up_to_mib),
		cmocka_unit_test(duration_is_the_sum_of_its_terms),
		cmocka_unit_test(what_only_strtod_would_take_is_no_quantity),
		cmocka_unit_test(context_keeps_the_kind_and_never_crowds_out_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
