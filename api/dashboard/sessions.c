#include "api/dashboard/sessions.h"

#include "api/v1/access.h"
#include "api/v1/fields.h"
#include "api/v1/times.h"

static bool begin(struct exchange *exchange, struct error *err)
{
	scoped_json *body = fields_of_body(exchange, FIELDS("ticket"), err);
	bool wants_ticket = false;

	if (!body || !field_flag(body, "ticket", &wants_ticket, err))
		return false;

	json_t *session = keys_begin_session(&core_of(exchange)->keys, caller_of(exchange),
					     wants_ticket ? PROOF_TICKET : PROOF_SESSION, err);

	if (!session)
		return false;
	if (!wants_ticket)
		access_audit(exchange, caller_of(exchange)->scope, "session.create",
			     caller_of(exchange)->actor);
	time_rewrite(session, "expires_at");
	return reply_json(exchange, 201, session);
}

static bool end(struct exchange *exchange, struct error *err)
{
	return keys_end_session(&core_of(exchange)->keys, caller_of(exchange), err) &&
	       reply_json(exchange, 200, json_object());
}

const struct route session_routes[] = {
	{ "POST", "/v1/session", begin, .access = FOR_ALL_ROLES | TAKES_TICKETS },
	{ "DELETE", "/v1/session", end, .access = FOR_ALL_ROLES },
	{ 0 },
};
