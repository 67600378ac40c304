#include "cli/sensitive.h"

#include <fnmatch.h>
#include <string.h>

#define PEM_BEGIN "-----BEGIN "

/* Not *.pem: that is as often a certificate, and its content tells. */
static const char *const names[] = {
	".env*",	 ".ssh",  "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519",
	"id_ed25519_sk", "*.key", "*.p12",  "*.pfx",  "*.ppk",	  "*.jks",
};

/* A header must begin a line, so that code which only mentions one passes; or follow these. */
static const char *const lead_ins[] = {
	"\"private_key\": \"", /* a cloud service account */
	"\"private_key\":\"",
};

bool sensitive_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (fnmatch(names[i], name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool has_suffix(const char *start, const char *end, const char *suffix)
{
	size_t len = strlen(suffix);

	return (size_t)(end - start) >= len && memcmp(end - len, suffix, len) == 0;
}

static bool may_begin_key(const char *start, const char *at)
{
	for (size_t i = 0; i < ARRAY_LEN(lead_ins); i++)
		if (has_suffix(start, at, lead_ins[i]))
			return true;
	while (at > start && (at[-1] == ' ' || at[-1] == '\t'))
		at--;
	return at == start || at[-1] == '\n' || has_suffix(start, at, "\xef\xbb\xbf");
}

/* A label ends at the dashes: "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK". */
static bool label_is_private(const char *label, const char *end)
{
	const char *dash = memchr(label, '-', (size_t)(end - label));

	return dash && (has_suffix(label, dash, "PRIVATE KEY") ||
			has_suffix(label, dash, "PRIVATE KEY BLOCK"));
}

bool sensitive_content(const char *bytes, size_t len)
{
	const size_t begin_len = strlen(PEM_BEGIN);
	const char *end = bytes + len;

	for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), PEM_BEGIN, begin_len));
	     at += begin_len)
		if (may_begin_key(bytes, at) && label_is_private(at + begin_len, end))
			return true;
	return false;
}
