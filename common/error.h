/*
 * The one error convention.
 *
 * A function that can fail takes a `struct error *` last. On failure it fills it in and returns
 * false, NULL or, in place of a descriptor or a count, -1. On success it leaves it alone. The
 * message is written for the user: it names the cause, and the fix where there is one.
 */
#pragma once

#include "common/util.h"

/* What a caller may want to tell apart. */
enum error_kind {
	ERROR_INTERNAL,	    /* Mayfly or its host is at fault */
	ERROR_INVALID,	    /* the input is wrong */
	ERROR_TOO_LARGE,    /* the input is past a limit */
	ERROR_NOT_FOUND,    /* there is no such thing */
	ERROR_UNAUTHORIZED, /* we do not know who the caller is */
	ERROR_DENIED,	    /* the caller may not */
	ERROR_QUOTA,	    /* past what the tenant is allowed */
	ERROR_FULL,	    /* a disk is */
	ERROR_DAMAGED,	    /* stored data fails its check; the message may name a tenant's file */
	ERROR_GUEST,	    /* a guest broke off or made no sense, or nothing listens there */
	ERROR_CONFLICT,	    /* not in the present state */
	ERROR_BUSY,	    /* no capacity; later may do */
	ERROR_UNAVAILABLE,  /* the service is not there, or is going away */
	ERROR_DRAINING,	    /* the service stays, but takes no new work */
	ERROR_TIMEOUT,	    /* a deadline passed */
	ERROR_CANCELLED,    /* whoever asked has left */
	ERROR_CLOSED,	    /* the other end of a stream has gone */
};

struct error {
	enum error_kind kind;
	char message[1000];
};

/*
 * Each fills in `err` and is false, for `return fail(err, ...)`. The arguments may refer to the
 * message that is being replaced.
 */
#define fail(err, ...) fail_as(err, ERROR_INTERNAL, __VA_ARGS__)
#define fail_as(err, kind, ...) (error_set(err, kind, __VA_ARGS__), error_false())

/*
 * Appends ": " and errno's text. EPIPE and ECONNRESET are ERROR_CLOSED, ENOSPC and EDQUOT
 * ERROR_FULL. Keeps errno.
 */
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), error_false())

/* Puts context and ": " before the message that a callee left, and keeps its kind. */
#define fail_context(err, ...) (error_add_context(err, __VA_ARGS__), error_false())

void error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
void error_set_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_add_context(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* In the header so that analysers see the result; a call so that the result may go unused. */
static inline bool error_false(void)
{
	return false;
}
