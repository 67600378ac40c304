#include "api/http/exchange.h"

#include <microhttpd.h>
#include <string.h>

#include "common/io.h"
#include "common/scope.h"

#define STREAM_BLOCK_BYTES KiB(64)
#define RETRY_AFTER_SECONDS "1"

static const struct {
	unsigned status;
	const char *code;
} errors[] = {
	[ERROR_INTERNAL] = { 500, "internal" },	  [ERROR_INVALID] = { 400, "invalid_request" },
	[ERROR_TOO_LARGE] = { 413, "too_large" }, [ERROR_NOT_FOUND] = { 404, "not_found" },
	[ERROR_DENIED] = { 403, "forbidden" },	  [ERROR_CONFLICT] = { 409, "conflict" },
	[ERROR_BUSY] = { 429, "busy" },		  [ERROR_UNAVAILABLE] = { 503, "unavailable" },
	[ERROR_TIMEOUT] = { 500, "internal" },	  [ERROR_CANCELLED] = { 400, "invalid_request" },
	[ERROR_CLOSED] = { 500, "internal" },
};

const char *exchange_header(const struct exchange *exchange, const char *name)
{
	return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

bool exchange_header_lists(const struct exchange *exchange, const char *name, const char *item)
{
	for (const char *at = exchange_header(exchange, name); at; at = strchr(at, ',')) {
		at += strspn(at, ", \t");
		if (strcspn(at, ",; \t") == strlen(item) &&
		    strncasecmp(at, item, strlen(item)) == 0)
			return true;
	}
	return false;
}

json_t *exchange_json(const struct exchange *exchange, struct error *err)
{
	const struct buf *body = &exchange->body;

	return body->len > 0 ? json_parse_object(body->data, body->len, err) : json_object();
}

void exchange_set_patience(struct exchange *exchange, int64_t ms)
{
	MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
				  (unsigned)(ms / 1000 + 1));
}

/* Takes `response`. If it cannot be queued, the server closes the connection. */
static bool send_response(struct exchange *exchange, unsigned status, struct MHD_Response *response)
{
	exchange->replied = MHD_queue_response(exchange->connection, status, response) == MHD_YES;
	MHD_destroy_response(response);
	return true;
}

static struct MHD_Response *json_response(json_t *value)
{
	struct buf text = { 0 };

	json_add_to_buf(&text, value);
	json_decref(value);
	buf_add_text(&text, "\n");

	struct MHD_Response *response =
		MHD_create_response_from_buffer(text.len, text.data, MHD_RESPMEM_MUST_FREE);

	MHD_add_response_header(response, "Content-Type", "application/json");
	return response;
}

static struct MHD_Response *error_response(const char *code, const char *message)
{
	return json_response(
		json_pack("{s{ss so}}", "error", "code", code, "message", json_text(message)));
}

bool reply_json(struct exchange *exchange, unsigned status, json_t *value)
{
	return send_response(exchange, status, json_response(value));
}

bool reply_static(struct exchange *exchange, const char *type, const void *bytes, size_t len)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(len, (void *)bytes, MHD_RESPMEM_PERSISTENT);

	MHD_add_response_header(response, "Content-Type", type);
	return send_response(exchange, MHD_HTTP_OK, response);
}

bool reply_error(struct exchange *exchange, const struct error *err)
{
	struct MHD_Response *response = error_response(errors[err->kind].code, err->message);

	if (err->kind == ERROR_BUSY)
		MHD_add_response_header(response, "Retry-After", RETRY_AFTER_SECONDS);
	return send_response(exchange, errors[err->kind].status, response);
}

bool reply_wrong_method(struct exchange *exchange, const char *allowed)
{
	scoped_heap char *message = xasprintf("this path takes only %s", allowed);
	struct MHD_Response *response = error_response("method_not_allowed", message);

	MHD_add_response_header(response, "Allow", allowed);
	return send_response(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, response);
}

struct stream {
	void *state;
	bool (*produce)(void *state, struct buf *out);
	struct buf pending;
	size_t sent; /* of that */
};

static ssize_t stream_read(void *context, uint64_t position, char *block, size_t room)
{
	struct stream *stream = context;

	(void)position;
	while (stream->sent == stream->pending.len) {
		buf_truncate(&stream->pending, stream->sent = 0);
		if (!stream->produce(stream->state, &stream->pending))
			return MHD_CONTENT_READER_END_OF_STREAM;
	}

	size_t len = MIN(room, stream->pending.len - stream->sent);

	memcpy(block, stream->pending.data + stream->sent, len);
	stream->sent += len;
	return (ssize_t)len;
}

static void stream_free(void *context)
{
	struct stream *stream = context;

	buf_release(&stream->pending);
	free(stream);
}

bool reply_stream(struct exchange *exchange, const char *type,
		  bool (*produce)(void *state, struct buf *out))
{
	struct stream *stream = NEW(struct stream);

	*stream = (struct stream){ .state = exchange->state, .produce = produce };

	struct MHD_Response *response = MHD_create_response_from_callback(
		MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, stream_read, stream, stream_free);

	MHD_add_response_header(response, "Content-Type", type);
	return send_response(exchange, MHD_HTTP_OK, response);
}

static void upgraded(void *context, struct MHD_Connection *connection, void *request_context,
		     const char *early, size_t early_len, MHD_socket sock,
		     struct MHD_UpgradeResponseHandle *handle)
{
	struct exchange *exchange = context;

	(void)connection;
	(void)request_context;
	(void)early;
	io_set_nonblocking(sock);
	exchange->talk(exchange->state, sock, early_len > 0);
	MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

bool reply_upgrade(struct exchange *exchange, const char *protocol, const char *header,
		   const char *value, void (*talk)(void *state, int sock, bool early))
{
	struct MHD_Response *response = MHD_create_response_for_upgrade(upgraded, exchange);

	exchange->talk = talk;
	MHD_add_response_header(response, "Upgrade", protocol);
	MHD_add_response_header(response, header, value);
	return send_response(exchange, MHD_HTTP_SWITCHING_PROTOCOLS, response);
}
