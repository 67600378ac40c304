#include "api/firecracker/front.h"

#include <fcntl.h>
#include <string.h>

#include "api/firecracker/endpoints.h"
#include "api/http/server.h"

static bool take_bytes(struct exchange *exchange, const char *data, size_t len, struct error *err)
{
	const struct front *front = exchange->context;

	if (exchange->body.len + len > front->body_bytes_max)
		return fail_as(err, ERROR_TOO_LARGE,
			       "the body is larger than %lu bytes; see --http-api-max-payload-size",
			       front->body_bytes_max);
	return exchange_add_to_body(exchange, data, len, err);
}

static char *without_last_slash(const char *path)
{
	size_t len = strlen(path);

	return xasprintf("%.*s", (int)(len - (len > 1 && path[len - 1] == '/')), path);
}

/* An answer shares values with the blueprint, so it is written out under the lock too. */
static bool handle(struct exchange *exchange, struct error *err)
{
	struct instance *instance = ((const struct front *)exchange->context)->instance;
	scoped_heap char *path = without_last_slash(exchange->path);
	struct call call = { exchange->method, path, &exchange->body };
	scoped_lock(&instance->lock);
	json_t *answer = NULL;

	if (instance->state == CLOSED)
		return fail_as(err, ERROR_UNAVAILABLE, "the VM has ended");
	if (!endpoints_serve(instance, &call, &answer, err)) {
		journal_log(&instance->journal, JOURNAL_ERROR, "%.20s %.300s failed: %s",
			    call.method, call.path, err->message);
		return false;
	}
	if (answer)
		return reply_json(exchange, 200, answer);
	journal_log(&instance->journal, JOURNAL_INFO, "%s %s is done", call.method, call.path);
	return reply_empty(exchange, 204);
}

static bool reply_fault(struct exchange *exchange, const struct error *err)
{
	return reply_json(exchange, 400,
			  json_pack("{s:o}", "fault_message", json_text(err->message)));
}

/* The socket's permissions say who may come. */
static bool admit(struct exchange *exchange, const struct route *route, struct error *err)
{
	(void)exchange;
	(void)route;
	(void)err;
	return true;
}

static void leave(struct exchange *exchange)
{
	(void)exchange;
}

static const struct service *choose(const struct exchange *exchange)
{
	static const struct route routes[] = {
		{ "*", "/{rest}", handle, .take_bytes = take_bytes },
		{ 0 },
	};
	static const struct route *const tables[] = { routes, NULL };
	static const struct service service = {
		.routes = tables,
		.advice = "a path begins with a slash",
		.admit = admit,
		.leave = leave,
		.reply_error = reply_fault,
	};

	(void)exchange;
	return &service;
}

bool front_start(struct front *front, const char *path, struct error *err)
{
	/* Its patience has no end, since SDKs keep one connection for the life of a VM. */
	struct server_plan plan = { .choose = choose, .context = front };

	front->socket = socket_file_open(path, err);
	if (!front->socket)
		return false;

	int listener = fcntl(front->socket->listener, F_DUPFD_CLOEXEC, 0);

	if (listener < 0)
		return fail_errno(err, "cannot copy a descriptor");
	front->server = server_start(listener, &plan, err);
	return front->server != NULL;
}

void front_stop(struct front *front)
{
	if (front->socket)
		socket_file_close(take(front->socket));
	if (front->server)
		server_stop(take(front->server));
}
