#include "api/e2b/errors.h"

/* Connect fixes the status of each code. */
static const struct {
	unsigned status;
	const char *code;
} rpc_errors[] = {
	[ERROR_INTERNAL] = { 500, "internal" },
	[ERROR_INVALID] = { 400, "invalid_argument" },
	[ERROR_TOO_LARGE] = { 400, "invalid_argument" },
	[ERROR_NOT_FOUND] = { 404, "not_found" },
	[ERROR_UNAUTHORIZED] = { 401, "unauthenticated" },
	[ERROR_DENIED] = { 403, "permission_denied" },
	[ERROR_QUOTA] = { 429, "resource_exhausted" },
	[ERROR_FULL] = { 429, "resource_exhausted" },
	[ERROR_DAMAGED] = { 500, "data_loss" },
	[ERROR_GUEST] = { 500, "internal" },
	[ERROR_CONFLICT] = { 409, "already_exists" },
	[ERROR_BUSY] = { 429, "resource_exhausted" },
	[ERROR_UNAVAILABLE] = { 503, "unavailable" },
	[ERROR_DRAINING] = { 503, "unavailable" },
	[ERROR_TIMEOUT] = { 504, "deadline_exceeded" },
	[ERROR_CANCELLED] = { 499, "canceled" },
	[ERROR_CLOSED] = { 500, "internal" },
};

/* To the clients, 502 means that the sandbox is gone. */
static unsigned status_of(const struct error *err)
{
	return err->kind == ERROR_GUEST ? 500 : reply_error_status(err);
}

static bool reply(struct exchange *exchange, unsigned status, const struct error *err, json_t *body)
{
	const char *wait = err->kind == ERROR_BUSY ? RETRY_AFTER_SECONDS : NULL;

	return reply_json_as(exchange, status, (const char *[]){ "Retry-After", wait, NULL }, body);
}

json_t *e2b_error_json(const struct error *err)
{
	return json_pack("{si so}", "code", status_of(err), "message", json_text(err->message));
}

bool e2b_reply_error(struct exchange *exchange, const struct error *err)
{
	return reply(exchange, status_of(err), err, e2b_error_json(err));
}

json_t *e2b_rpc_error_json(const struct error *err)
{
	return json_pack("{ss so}", "code", rpc_errors[err->kind].code, "message",
			 json_text(err->message));
}

bool e2b_reply_rpc_error(struct exchange *exchange, const struct error *err)
{
	return reply(exchange, rpc_errors[err->kind].status, err, e2b_rpc_error_json(err));
}

bool e2b_unsupported(const char *what, const char *instead, struct error *err)
{
	return fail_as(err, ERROR_INVALID, "Mayfly does not support %s%s%s", what,
		       instead ? "; " : "", instead ?: "");
}
