#include "api/http/reply.h"

#include <microhttpd.h>
#include <string.h>

#include "common/io.h"
#include "common/scope.h"

#define STREAM_BLOCK_BYTES KiB(64)
#define REQUEST_ID_HEADER "X-Request-Id"

static const struct {
	unsigned status;
	const char *code;
} errors[] = {
	[ERROR_INTERNAL] = { 500, "internal" },
	[ERROR_INVALID] = { 400, "invalid_request" },
	[ERROR_TOO_LARGE] = { 413, "too_large" },
	[ERROR_NOT_FOUND] = { 404, "not_found" },
	[ERROR_UNAUTHORIZED] = { 401, "unauthorized" },
	[ERROR_QUOTA] = { 403, "quota_exceeded" },
	[ERROR_FULL] = { 507, "disk_full" },
	[ERROR_GUEST] = { 502, "bad_gateway" },
	[ERROR_DAMAGED] = { 500, "damaged" },
	[ERROR_DENIED] = { 403, "forbidden" },
	[ERROR_CONFLICT] = { 409, "conflict" },
	[ERROR_BUSY] = { 429, "busy" },
	[ERROR_UNAVAILABLE] = { 503, "unavailable" },
	[ERROR_DRAINING] = { 503, "draining" },
	[ERROR_TIMEOUT] = { 500, "internal" },
	[ERROR_CANCELLED] = { 400, "invalid_request" },
	[ERROR_CLOSED] = { 500, "internal" },
};

/* Takes `response`. If it cannot be queued, the server closes the connection. */
static bool send_response(struct exchange *exchange, unsigned status, struct MHD_Response *response)
{
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	/* A reply that is passed on from a guest's server keeps any id of its own. */
	if (!MHD_get_response_header(response, REQUEST_ID_HEADER))
		MHD_add_response_header(response, REQUEST_ID_HEADER, exchange->id);
	if (MHD_queue_response(exchange->connection, status, response) == MHD_YES)
		exchange->status = status;
	MHD_destroy_response(response);
	return true;
}

static void add_headers(struct MHD_Response *response, const char *const *headers)
{
	for (; headers[0] && headers[1]; headers += 2)
		MHD_add_response_header(response, headers[0], headers[1]);
}

static struct MHD_Response *json_response(struct exchange *exchange, struct buf *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(text->len, take(text->data), MHD_RESPMEM_MUST_FREE);
	struct error overdrawn; /* which refuses the next request, not this reply */

	exchange_hold(exchange, exchange->body.len + text->len, &overdrawn);
	MHD_add_response_header(response, "Content-Type", "application/json");
	*text = (struct buf){ 0 };
	return response;
}

/* Takes `value`. */
static struct buf line_of(json_t *value)
{
	struct buf text = { 0 };

	json_add_to_buf(&text, value);
	json_decref(value);
	buf_add_text(&text, "\n");
	return text;
}

static json_t *error_json(const char *code, const char *message)
{
	return json_pack("{s{ss so}}", "error", "code", code, "message", json_text(message));
}

unsigned reply_error_status(const struct error *err)
{
	return errors[err->kind].status;
}

json_t *reply_error_json(const struct error *err)
{
	return error_json(errors[err->kind].code, err->message);
}

static struct MHD_Response *error_response(struct exchange *exchange, const char *code,
					   const char *message)
{
	struct buf text = line_of(error_json(code, message));

	return json_response(exchange, &text);
}

bool reply_json_text(struct exchange *exchange, unsigned status, struct buf *text)
{
	return send_response(exchange, status, json_response(exchange, text));
}

bool reply_json(struct exchange *exchange, unsigned status, json_t *value)
{
	struct buf text = line_of(value);

	return reply_json_text(exchange, status, &text);
}

bool reply_json_as(struct exchange *exchange, unsigned status, const char *const *headers,
		   json_t *value)
{
	struct buf text = line_of(value);
	struct MHD_Response *response = json_response(exchange, &text);

	add_headers(response, headers);
	return send_response(exchange, status, response);
}

bool reply_empty(struct exchange *exchange, unsigned status)
{
	return send_response(exchange, status,
			     MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
}

bool reply_static_as(struct exchange *exchange, const char *const *headers, const void *bytes,
		     size_t len)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(len, (void *)bytes, MHD_RESPMEM_PERSISTENT);

	add_headers(response, headers);
	return send_response(exchange, MHD_HTTP_OK, response);
}

bool reply_static(struct exchange *exchange, const char *type, const void *bytes, size_t len)
{
	return reply_static_as(exchange, (const char *[]){ "Content-Type", type, NULL }, bytes,
			       len);
}

bool reply_lent(struct exchange *exchange, const struct reply_head *head, const void *bytes)
{
	struct MHD_Response *response = MHD_create_response_from_buffer(head->length, (void *)bytes,
									MHD_RESPMEM_PERSISTENT);
	struct error overdrawn;

	exchange_hold(exchange, exchange->body.len + head->length, &overdrawn);
	add_headers(response, head->headers);
	return send_response(exchange, head->status, response);
}

bool reply_error(struct exchange *exchange, const struct error *err)
{
	struct MHD_Response *response =
		error_response(exchange, errors[err->kind].code, err->message);

	if (err->kind == ERROR_UNAUTHORIZED)
		MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
	if (err->kind == ERROR_BUSY)
		MHD_add_response_header(response, "Retry-After", RETRY_AFTER_SECONDS);
	return send_response(exchange, errors[err->kind].status, response);
}

bool reply_wrong_method(struct exchange *exchange, const char *allowed)
{
	scoped_heap char *message = xasprintf("this path takes only %s", allowed);
	struct MHD_Response *response = error_response(exchange, "method_not_allowed", message);

	MHD_add_response_header(response, "Allow", allowed);
	return send_response(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, response);
}

struct stream {
	const struct exchange *exchange;
	void *state;
	enum stream_step (*produce)(void *state, struct buf *out);
	void (*release)(void *state);
	struct buf pending;
	size_t sent; /* of that */
};

static ssize_t stream_read(void *context, uint64_t position, char *block, size_t room)
{
	struct stream *stream = context;

	(void)position;
	while (stream->sent == stream->pending.len) {
		buf_truncate(&stream->pending, stream->sent = 0);

		enum stream_step step = stream->produce(stream->state, &stream->pending);

		exchange_restart_timer(stream->exchange);
		if (step != STREAM_MORE)
			return step == STREAM_END ? MHD_CONTENT_READER_END_OF_STREAM
						  : MHD_CONTENT_READER_END_WITH_ERROR;
	}

	size_t len = MIN(room, stream->pending.len - stream->sent);

	memcpy(block, stream->pending.data + stream->sent, len);
	stream->sent += len;
	return (ssize_t)len;
}

static void stream_free(void *context)
{
	struct stream *stream = context;

	if (stream->release)
		stream->release(stream->state);
	buf_release(&stream->pending);
	free(stream);
}

bool reply_stream_as(struct exchange *exchange, const struct reply_head *head,
		     enum stream_step (*produce)(void *state, struct buf *out), void *state,
		     void (*release)(void *state))
{
	struct stream *stream = NEW(struct stream);

	*stream = (struct stream){
		.exchange = exchange, .state = state, .produce = produce, .release = release
	};

	struct MHD_Response *response = MHD_create_response_from_callback(
		head->length, STREAM_BLOCK_BYTES, stream_read, stream, stream_free);

	add_headers(response, head->headers);
	return send_response(exchange, head->status, response);
}

bool reply_stream(struct exchange *exchange, const char *type,
		  enum stream_step (*produce)(void *state, struct buf *out), void *state,
		  void (*release)(void *state))
{
	struct reply_head head = { MHD_HTTP_OK, MHD_SIZE_UNKNOWN,
				   (const char *[]){ "Content-Type", type, NULL } };

	return reply_stream_as(exchange, &head, produce, state, release);
}

struct conversation {
	struct exchange *exchange;
	struct MHD_UpgradeResponseHandle *handle;
	int sock;
	bool early;
};

static void *converse(void *arg)
{
	scoped_heap struct conversation *talk = arg;

	io_set_nonblocking(talk->sock);
	talk->exchange->talk(talk->exchange->state, talk->sock, talk->early);
	MHD_upgrade_action(talk->handle, MHD_UPGRADE_ACTION_CLOSE);
	exchange_let_go(talk->exchange);
	return NULL;
}

/*
 * Under TLS we get one end of a socket pair, and the connection's thread must return to carry the
 * other. libmicrohttpd then calls the request complete, though the talk has only begun.
 */
static void upgraded(void *context, struct MHD_Connection *connection, void *request_context,
		     const char *early, size_t early_len, MHD_socket sock,
		     struct MHD_UpgradeResponseHandle *handle)
{
	struct exchange *exchange = context;
	struct conversation *talk = NEW(struct conversation);
	pthread_t thread;

	(void)connection;
	(void)request_context;
	(void)early;
	*talk = (struct conversation){ exchange, handle, sock, early_len > 0 };
	exchange->users++;
	if (sock == exchange->client_fd) {
		converse(talk);
	} else if (pthread_create(&thread, NULL, converse, talk) == 0) {
		pthread_detach(thread);
	} else {
		MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
		exchange_let_go(exchange);
		free(talk);
	}
}

bool reply_upgrade_as(struct exchange *exchange, const char *const *headers, upgrade_fn *talk)
{
	struct MHD_Response *response = MHD_create_response_for_upgrade(upgraded, exchange);

	exchange->talk = talk;
	add_headers(response, headers);
	return send_response(exchange, MHD_HTTP_SWITCHING_PROTOCOLS, response);
}

bool reply_upgrade(struct exchange *exchange, const char *protocol, const char *header,
		   const char *value, upgrade_fn *talk)
{
	return reply_upgrade_as(exchange,
				(const char *[]){ "Upgrade", protocol, header, value, NULL }, talk);
}
