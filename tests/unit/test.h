/* cmocka, with what it needs first. In a test, fail() is cmocka's and not ours. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "tests/unit/support.h"

#undef fail
#include <cmocka.h>

/* The parameter of a test that has no fixture. */
typedef void **no_state;
#define NO_STATE no_state state __attribute__((unused))

#define assert_contains(text, part) \
	do { \
		if (!strstr(text, part)) \
			fail_msg("\"%s\" lacks \"%s\"", text, part); \
	} while (0)

/* `buf` holds just the bytes of the string literal, which may have NULs. */
#define assert_holds(buf, literal) \
	do { \
		assert_int_equal((buf)->len, sizeof(literal) - 1); \
		assert_memory_equal(buf_text(buf), literal, sizeof(literal) - 1); \
	} while (0)

/* A string literal as two arguments: its bytes and their number. */
#define BYTES(literal) literal, sizeof(literal) - 1
