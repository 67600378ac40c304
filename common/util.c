#include "common/util.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static void *allocated(void *ptr)
{
	if (!ptr) {
		perror("mayfly: cannot allocate");
		abort();
	}
	return ptr;
}

void *xcalloc(size_t count, size_t size)
{
	return allocated(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *ptr, size_t count, size_t size)
{
	return allocated(reallocarray(ptr, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
	return allocated(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	int len = vasprintf(&text, format, args);
	va_end(args);
	return allocated(len < 0 ? NULL : text);
}

bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && streq(text + len - suffix_len, suffix);
}

bool all_zero(const void *bytes, size_t len)
{
	const char *first = bytes;

	return len == 0 || (*first == 0 && memcmp(first, first + 1, len - 1) == 0);
}

void random_fill(void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = getrandom((char *)bytes + done, len - done, 0);

		if (got > 0)
			done += (size_t)got;
		else if (errno != EINTR)
			abort();
	}
}
