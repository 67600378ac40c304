/* The two judgements that `mayfly` makes about files: which stay home, and which links may come. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "cli/copy_out.h"
#include "cli/sensitive.h"

#undef fail
#include <cmocka.h>

static bool holds_key(const char *text)
{
	return sensitive_content(text, strlen(text));
}

static void a_link_may_climb_as_high_as_it_is_deep(void **state)
{
	(void)state;
	assert_true(copy_out_link_is_safe("link", "file"));
	assert_true(copy_out_link_is_safe("link", "..."));
	assert_true(copy_out_link_is_safe("a/b/link", "../../c/d"));
	assert_true(copy_out_link_is_safe("a/link", ".//../c/"));
	assert_false(copy_out_link_is_safe("link", ".."));
	assert_false(copy_out_link_is_safe("a/link", ".././../c"));
	assert_false(copy_out_link_is_safe("a/link", "/a"));
}

static void a_link_may_not_climb_after_a_name(void **state)
{
	(void)state;
	assert_false(copy_out_link_is_safe("a/b/c/link", "d/.."));
	assert_false(copy_out_link_is_safe("a/b/c/link", "../d/../e"));
}

static void secrets_are_known_by_name(void **state)
{
	(void)state;
	assert_true(sensitive_name(".env"));
	assert_true(sensitive_name(".envrc"));
	assert_true(sensitive_name("id_ed25519"));
	assert_true(sensitive_name("Server.KEY"));
	assert_false(sensitive_name("id_ed25519.pub"));
	assert_false(sensitive_name("environment.yml"));
	assert_false(sensitive_name("cacert.pem"));
}

static void a_private_key_is_known_by_its_header(void **state)
{
	(void)state;
	assert_true(holds_key("-----BEGIN PRIVATE KEY-----\n"));
	assert_true(holds_key("\xef\xbb\xbf-----BEGIN EC PRIVATE KEY-----\r\n"));
	assert_true(holds_key("-----BEGIN PGP PRIVATE KEY BLOCK-----\n"));
	assert_true(holds_key("-----BEGIN CERTIFICATE-----\n-----BEGIN RSA PRIVATE KEY-----\n"));
	assert_true(holds_key("key: |\n  -----BEGIN ENCRYPTED PRIVATE KEY-----\n"));
	assert_true(holds_key("{\"private_key\": \"-----BEGIN PRIVATE KEY-----\\n\"}"));
}

static void other_headers_and_mere_mentions_pass(void **state)
{
	(void)state;
	assert_false(holds_key(""));
	assert_false(holds_key("-----BEGIN "));
	assert_false(holds_key("-----BEGIN PUBLIC KEY-----\n"));
	assert_false(holds_key("HEADER = '-----BEGIN RSA PRIVATE KEY-----'\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_link_may_climb_as_high_as_it_is_deep),
		cmocka_unit_test(a_link_may_not_climb_after_a_name),
		cmocka_unit_test(secrets_are_known_by_name),
		cmocka_unit_test(a_private_key_is_known_by_its_header),
		cmocka_unit_test(other_headers_and_mere_mentions_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
