#include "api/http/server.h"

#include <microhttpd.h>
#include <sodium.h>
#include <string.h>
#include <sys/queue.h>

#include "api/http/form.h"
#include "common/bounds.h"
#include "common/log.h"
#include "common/unix.h"

#define CONNECTION_BUFFER_BYTES KiB(128) /* also the limit on a request's headers */
#define DROPPED_BYTES_MAX GiB(1)
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct request {
	LIST_ENTRY(request) entry;
	struct server *server;
	struct exchange exchange;
	const struct service *service;
	const struct route *route;
	struct buf allowed_methods;
	struct form *form;
	int64_t begun_us;

	/* A reply cannot begin while the body is arriving, so a failure waits here for its end. */
	bool failed;
	struct error failure;
	uint64_t dropped;
};

struct server {
	struct MHD_Daemon *daemon;
	struct server_plan plan;
	atomic_bool stops;
	uint8_t id_key[crypto_shorthash_KEYBYTES];
	_Atomic uint64_t ids_given;

	pthread_mutex_t lock;
	pthread_cond_t became_idle;
	LIST_HEAD(, request) requests;
	int64_t idle_since;
};

static void request_free(struct exchange *exchange)
{
	struct request *request = container_of(exchange, struct request, exchange);
	struct server *server = request->server;

	request->service->leave(exchange);
	log_set_request_id("");
	buf_release(&request->allowed_methods);

	scoped_lock(&server->lock);

	LIST_REMOVE(request, entry);
	free(request);
	server->idle_since = now_ms();
	pthread_cond_broadcast(&server->became_idle);
}

static int socket_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static struct request *request_new(struct server *server, struct MHD_Connection *connection)
{
	scoped_lock(&server->lock);
	struct request *request = NEW(struct request);

	request->server = server;
	request->begun_us = now_us();
	request->exchange = (struct exchange){
		.users = 1,
		.finish = request_free,
		.context = server->plan.context,
		.connection = connection,
		.server_stops = &server->stops,
		.patience_ms = server->plan.patience_ms,
		.client_fd = socket_of(connection),
	};
	LIST_INSERT_HEAD(&server->requests, request, entry);
	return request;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **slot,
			 enum MHD_RequestTerminationCode how)
{
	struct request *request = take(*slot);

	(void)context;
	(void)connection;
	(void)how;
	if (request && request->form)
		form_end(take(request->form), &request->failure);
	if (request)
		exchange_let_go(&request->exchange);
}

static bool peer_is_owner(const struct server_plan *plan, int sock)
{
	uid_t peer = plan->knows_owner ? unix_peer_uid(sock) : (uid_t)-1;

	return peer == geteuid() || peer == 0 ||
	       (plan->owners_group && unix_peer_is_in_group(sock, *plan->owners_group));
}

/* Whatever a forwarder passes on later, it cannot take back what its own request has said. */
static bool is_from_owner(const struct exchange *exchange)
{
	bool *is_owners =
		MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	*is_owners = *is_owners && !exchange_header(exchange, FORWARDED_HEADER);
	return *is_owners;
}

/* A socket's credentials are those of the moment when it connected, so one look is enough. */
static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode event)
{
	const struct server *server = context;

	if (event == MHD_CONNECTION_NOTIFY_STARTED) {
		bool *is_owners = *slot = NEW(bool);

		*is_owners = peer_is_owner(&server->plan, socket_of(connection));
	} else {
		free(take(*slot));
	}
}

/*
 * A client's own id is not taken, since nothing that a tenant chose may reach the log. The count is
 * hashed, or it would tell each tenant how busy the others are.
 */
static void name_request(struct server *server, struct exchange *exchange)
{
	uint64_t number = server->ids_given++;
	uint8_t id[crypto_shorthash_BYTES];

	crypto_shorthash(id, (const uint8_t *)&number, sizeof(number), server->id_key);
	log_set_request_id(sodium_bin2hex(exchange->id, sizeof(exchange->id), id, sizeof(id)));
}

static bool take_head(struct server *server, struct request *request, const char *method,
		      const char *path, struct error *err)
{
	struct exchange *exchange = &request->exchange;

	name_request(server, exchange);
	exchange->method = method;
	exchange->path = path;
	exchange->is_from_owner = is_from_owner(exchange);
	request->service = server->plan.choose(exchange);
	request->route = router_find(request->service->routes, method, path, exchange->params,
				     &request->allowed_methods);
	if (!request->service->admit(exchange, request->route, err))
		return false;
	if (!request->route)
		return fail_as(err, ERROR_NOT_FOUND, "there is no %.300s; %s", path,
			       request->service->advice);
	if (request->route->begin && !request->route->begin(exchange, err))
		return false;
	if (request->route->take_piece &&
	    exchange_header_lists(exchange, "Content-Type", "multipart/form-data")) {
		request->form = form_new(exchange, request->route, err);
		return request->form != NULL;
	}
	return request->route->take_bytes || exchange_check_length(exchange, err);
}

/* After a failure the rest is dropped, up to a point. False past that. */
static bool take_body(struct request *request, const char *data, size_t len)
{
	struct error *err = &request->failure;

	if (request->failed)
		request->dropped += len;
	else if (request->form)
		request->failed = !form_feed(request->form, data, len, err);
	else if (request->route->take_bytes)
		request->failed = !request->route->take_bytes(&request->exchange, data, len, err);
	else
		request->failed = !exchange_add_to_body(&request->exchange, data, len, err);
	if (request->failed)
		exchange_drop_body(&request->exchange);
	exchange_restart_timer(&request->exchange);
	return request->dropped <= DROPPED_BYTES_MAX;
}

static enum MHD_Result answer(struct request *request)
{
	struct exchange *exchange = &request->exchange;
	const struct server_plan *plan = &request->server->plan;
	struct error *err = &request->failure;

	if (!request->route && err->kind == ERROR_NOT_FOUND && request->allowed_methods.len > 0) {
		reply_wrong_method(exchange, request->allowed_methods.data);
	} else if (request->failed || !request->route ||
		   (request->form && !form_end(take(request->form), err)) ||
		   !request->route->handle(exchange, err)) {
		if (err->kind == ERROR_INTERNAL ||
		    (err->kind == ERROR_FULL && !exchange->may_quote_guest))
			log_line("%s", err->message);
		request->service->reply_error(exchange, err);
	}
	exchange_restart_timer(exchange);
	if (!exchange->status)
		return MHD_NO;
	if (plan->answered)
		plan->answered(exchange, request->route, now_us() - request->begun_us);
	return MHD_YES;
}

/* Called once with the head, once for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *data, size_t *len, void **slot)
{
	struct request *request = *slot;

	(void)version;
	if (!request) {
		*slot = request = request_new(context, connection);
		request->failed = !take_head(context, request, method, path, &request->failure);

		/*
		 * A client that is sending already would see a broken pipe in place of our reply.
		 */
		bool waits = exchange_header_lists(&request->exchange, "Expect", "100-continue");

		return request->failed && waits ? answer(request) : MHD_YES;
	}
	if (*len == 0)
		return answer(request);
	if (!take_body(request, data, *len))
		return MHD_NO;
	*len = 0;
	return MHD_YES;
}

/* The router decodes each segment itself. */
static size_t leave_escaped(void *context, struct MHD_Connection *connection, char *text)
{
	(void)context;
	(void)connection;
	return strlen(text);
}

struct server *server_start(int listener, const struct server_plan *plan, struct error *err)
{
	if (listener < 0)
		return NULL;

	scoped_heap struct server *server = NEW(struct server);
	unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
			 MHD_ALLOW_UPGRADE | (plan->tls_certificate ? MHD_USE_TLS : 0);

	*server = (struct server){
		.plan = *plan,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.became_idle = PTHREAD_COND_INITIALIZER,
		.idle_since = now_ms(),
	};
	random_fill(server->id_key, sizeof(server->id_key));
	/* clang-format off */
	server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)((plan->patience_ms + 999) / 1000),
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BUFFER_BYTES,
		MHD_OPTION_HTTPS_MEM_CERT, plan->tls_certificate,
		MHD_OPTION_HTTPS_MEM_KEY, plan->tls_key,
		MHD_OPTION_HTTPS_PRIORITIES, TLS_PRIORITIES,
		MHD_OPTION_END);
	/* clang-format on */
	if (server->daemon)
		return take(server);
	if (plan->tls_certificate)
		fail(err, "cannot start TLS; the certificate and its key must be a matching pair "
			  "in PEM");
	else
		fail_errno(err, "cannot start the HTTP server");
	return NULL;
}

int64_t server_idle_since(struct server *server)
{
	scoped_lock(&server->lock);

	return LIST_EMPTY(&server->requests) ? server->idle_since : NO_DEADLINE;
}

/* libmicrohttpd must not be stopped while a handler still has an upgraded connection. */
static void end_requests(struct server *server)
{
	scoped_lock(&server->lock);
	const struct request *request;

	while (!LIST_EMPTY(&server->requests)) {
		LIST_FOREACH(request, &server->requests, entry)
			shutdown(request->exchange.client_fd, SHUT_RDWR);
		pthread_cond_wait(&server->became_idle, &server->lock);
	}
}

void server_stop(struct server *server)
{
	server->stops = true;
	end_requests(server);
	MHD_stop_daemon(server->daemon);
	free(server);
}
