#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(4, 0)
static void compose(struct error *err, enum error_kind kind, const char *cause, const char *format,
		    va_list args)
{
	struct error fresh = { .kind = kind };
	int saved_errno = errno;
	size_t len = (size_t)vsnprintf(fresh.message, sizeof(fresh.message), format, args);

	if (cause) {
		/* A long name gives way, so that the cause is not cut off. */
		size_t cause_room = MIN(strlen(cause) + sizeof(": "), sizeof(fresh.message) / 2);

		len = MIN(len, sizeof(fresh.message) - cause_room);
		snprintf(fresh.message + len, sizeof(fresh.message) - len, ": %s", cause);
	}
	*err = fresh;
	errno = saved_errno;
}

void error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	compose(err, kind, NULL, format, args);
	va_end(args);
}

void error_set_errno(struct error *err, const char *format, ...)
{
	bool closed = errno == EPIPE || errno == ECONNRESET;
	bool full = errno == ENOSPC || errno == EDQUOT;
	va_list args;

	va_start(args, format);
	compose(err,
		closed ? ERROR_CLOSED
		: full ? ERROR_FULL
		       : ERROR_INTERNAL,
		strerrordesc_np(errno), format, args);
	va_end(args);
}

void error_add_context(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	compose(err, err->kind, err->message, format, args);
	va_end(args);
}
