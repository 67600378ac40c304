/* From source code, as editors save it, to a command. */
#include "api/core/program.h"

#include "api/core/standby.h"
#include "tests/unit/test.h"

struct example {
	const char *code;
	size_t len;
	const char *language, *filename;

	const char *command; /* with | between its words; or the error */
	const char *content; /* of the file, if there is one and it is not just `code` */
};

static bool make(struct program *program, const struct example *example, struct error *err)
{
	scoped_buf code = { 0 };

	buf_add(&code, example->code, example->len);
	*program = (struct program){ 0 };
	return program_from_source(
		program, &(struct source){ &code, example->language, example->filename }, err);
}

static void expect(const struct example *example)
{
	scoped_buf command = { 0 };
	struct program program;
	struct error err;
	const json_t *arg;
	size_t i;

	assert_true(make(&program, example, &err));
	json_array_foreach(program.argv, i, arg) {
		buf_add_text(&command, i > 0 ? "|" : "");
		buf_add_text(&command, json_string_value(arg));
	}
	assert_string_equal(buf_text(&command), example->command);
	if (example->content) {
		assert_string_equal(buf_text(&program.content), example->content);
	} else if (program.file.path[0]) {
		assert_int_equal(program.content.len, example->len);
		assert_memory_equal(buf_text(&program.content), example->code, example->len);
	}
	program_release(&program);
}

static void expect_refusal(const struct example *example)
{
	struct program program;
	struct error err;

	assert_false(make(&program, example, &err));
	assert_int_equal(err.kind, ERROR_INVALID);
	assert_contains(err.message, example->command);
	program_release(&program);
}

/* Each takes a string literal for the code, then the rest of an example. */
#define EXPECT(code, ...) expect(&(struct example){ BYTES(code), __VA_ARGS__ })
#define EXPECT_REFUSAL(code, ...) \
	expect_refusal(&(struct example){ BYTES(code), __VA_ARGS__, NULL })

static void code_without_a_name_is_an_argument(NO_STATE)
{
	EXPECT("1", "python", NULL, "python3|-c|1", NULL);
	EXPECT("1", "node", NULL, "node|-e|1|--", NULL);
	EXPECT("+x", "bash", NULL, "bash|-c|--|+x|bash", NULL);
}

static void code_that_cannot_be_an_argument_is_a_hidden_file(NO_STATE)
{
	scoped_heap char *large = xasprintf("%0*d", (int)ARG_BYTES_MAX + 1, 0);

	EXPECT("", "node", NULL, "node|.mayfly-code.js", NULL);
	EXPECT("-1", "node", NULL, "node|.mayfly-code.js", NULL);
	EXPECT("a\0b", "bash", NULL, "bash|.mayfly-code.sh", NULL);
	EXPECT("# caf\xe9", "python", NULL, "python3|.mayfly-code.py", NULL);
	expect(&(struct example){ large, strlen(large), "python", NULL, "python3|.mayfly-code.py",
				  NULL });
}

static void extension_tells_the_language(NO_STATE)
{
	EXPECT("1", NULL, "./my dir/a.b.PY", "python3|my dir/a.b.PY", NULL);
	EXPECT("1", NULL, "/tmp/a.mjs", "node|/tmp/a.mjs", NULL);
	EXPECT("1", NULL, "-a.sh", "bash|./-a.sh", NULL);
}

static void language_outranks_the_first_line_which_outranks_the_extension(NO_STATE)
{
	EXPECT("#!/bin/bash -e\n", "node", "a.py", "node|a.py", NULL);
	EXPECT("#!/bin/bash -e\n", "bash", "a.py", "bash|-e|a.py", NULL);
	EXPECT("#!/bin/bash -e\n", NULL, "a.py", "bash|-e|a.py", NULL);
	EXPECT("#!\n", NULL, "a.py", "python3|a.py", NULL);
	EXPECT("#!/usr/bin/env\n", NULL, "a.py", "python3|a.py", NULL);
}

static void interpreter_of_another_machine_means_the_guest_s(NO_STATE)
{
	EXPECT("#!/opt/homebrew/bin/python3.12", NULL, "a", "python3|a", NULL);
	EXPECT("#! /usr/bin/env\tnodejs \n", NULL, "a", "node|a", NULL);
	EXPECT("#!/usr/bin/env -S python -u  -B\r\n", NULL, NULL, "python3|-u|-B|.mayfly-code.py",
	       NULL);
}

static void unknown_interpreter_is_left_to_the_kernel(NO_STATE)
{
	EXPECT("#!/usr/bin/perl -w\n", NULL, "a.py", "./a.py", NULL);
	EXPECT("#!/usr/bin/pythonista\n", NULL, "/a", "/a", NULL);
	EXPECT("#!/bin/sh\n", NULL, NULL, "./.mayfly-code", NULL);
}

static void endless_first_line_is_cut(NO_STATE)
{
	scoped_heap char *code = xasprintf("#!/bin/bash%1000s", "-e");

	expect(&(struct example){ code, strlen(code), NULL, "a", "bash|a", NULL });
}

static void crlf_is_mended_only_where_it_would_hurt(NO_STATE)
{
	EXPECT("a\r\nb\r\r\n\r", NULL, "a.sh", "bash|a.sh", "a\nb\r\n\r");
	EXPECT("#!/bin/dash\r\nb\r\n", NULL, "a", "./a", "#!/bin/dash\nb\n");
	EXPECT("#!/bin/awk -f\r\nb\r\n", NULL, "a", "./a", "#!/bin/awk -f\nb\r\n");
	EXPECT("a\nb\r\n", NULL, "a.sh", "bash|a.sh", NULL);
	EXPECT("\nb\r\n", NULL, "a.sh", "bash|a.sh", NULL);
	EXPECT("a\r\nb\r\n", NULL, "a.py", "python3|a.py", NULL);
}

static void byte_order_mark_goes_and_wide_text_becomes_utf8(NO_STATE)
{
	EXPECT("\xef\xbb\xbf#!/bin/sh\r\n", NULL, "a", "./a", "#!/bin/sh\n");
	EXPECT("\xef\xbb\xbf", NULL, "a.py", "python3|a.py", "");
	EXPECT("\xff\xfe", NULL, "a.py", "python3|a.py", "");
	EXPECT("\xff\xfe\xac\x20\xac\x20", "python", NULL, "python3|-c|€€", NULL);
	EXPECT("\xfe\xff\xd8\x3d\xde\x00\0\r\0\n", NULL, "a.sh", "bash|a.sh", "😀\n");
	EXPECT("\xff\xfe\0\0\x00\xf6\x01\0", "python", NULL, "python3|-c|😀", NULL);
	EXPECT("\0\0\xfe\xff\0\0\0\xe9", "python", NULL, "python3|-c|é", NULL);
}

static void what_cannot_run_is_refused_by_the_name_of_its_field(NO_STATE)
{
	EXPECT_REFUSAL("1", "ruby", NULL, "\"language\" must be");
	EXPECT_REFUSAL("1", NULL, NULL, "cannot tell the language of the code");
	EXPECT_REFUSAL("1", NULL, "a.py/b", "cannot tell the language of a.py/b");
	EXPECT_REFUSAL("1", NULL, "../a.py", "\"filename\"");
	EXPECT_REFUSAL("\xff\xfe\x31", "python", NULL, "\"code\" begins as UTF-16LE");
	EXPECT_REFUSAL("\xfe\xff\xd8\x3d\0\x31", "python", NULL, "\"code\" begins as UTF-16BE");
}

static void standby_is_guessed_from_the_language_and_the_first_imports(NO_STATE)
{
	static const struct {
		const char *language, *filename, *code;
		enum standby standby;
	} guesses[] = {
		{ "bash", NULL, "true", STANDBY_NONE },
		{ "node", NULL, "1", STANDBY_NODE },
		{ "python", NULL, "print(1)", STANDBY_PYTHON },
		{ NULL, "a.py", "#!/usr/bin/python3 -O\n", STANDBY_NONE },
		{ "python", NULL, "import pandas", STANDBY_PANDAS },
		{ NULL, "a.py", "# Sums.\r\nimport os\r\nfrom pandas import Series",
		  STANDBY_PANDAS },
		{ NULL, "a.py", "import matplotlib.pyplot as plt\nimport pandas", STANDBY_PYTHON },
	};

	for (size_t i = 0; i < ARRAY_LEN(guesses); i++) {
		struct example example = { guesses[i].code, strlen(guesses[i].code),
					   guesses[i].language, .filename = guesses[i].filename };
		struct program program;
		struct error err;

		assert_true(make(&program, &example, &err));
		assert_int_equal(standby_for(&program), guesses[i].standby);
		program_release(&program);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_without_a_name_is_an_argument),
		cmocka_unit_test(code_that_cannot_be_an_argument_is_a_hidden_file),
		cmocka_unit_test(extension_tells_the_language),
		cmocka_unit_test(language_outranks_the_first_line_which_outranks_the_extension),
		cmocka_unit_test(interpreter_of_another_machine_means_the_guest_s),
		cmocka_unit_test(unknown_interpreter_is_left_to_the_kernel),
		cmocka_unit_test(endless_first_line_is_cut),
		cmocka_unit_test(crlf_is_mended_only_where_it_would_hurt),
		cmocka_unit_test(byte_order_mark_goes_and_wide_text_becomes_utf8),
		cmocka_unit_test(standby_is_guessed_from_the_language_and_the_first_imports),
		cmocka_unit_test(what_cannot_run_is_refused_by_the_name_of_its_field),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
