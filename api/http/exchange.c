#include "api/http/exchange.h"

#include <microhttpd.h>
#include <string.h>

#include "common/bounds.h"
#include "common/scope.h"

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

char *url_unescape(char *text)
{
	MHD_http_unescape(text);
	return text;
}

static enum MHD_Result add_parameter(void *query, enum MHD_ValueKind kind, const char *name,
				     const char *value)
{
	scoped_heap char *decoded_name = xstrdup(name);
	scoped_heap char *decoded = xstrdup(value ? value : "");

	(void)kind;

	scoped_json *key = json_text(url_unescape(decoded_name));

	json_object_set_new(query, json_string_value(key), json_text(url_unescape(decoded)));
	return MHD_YES;
}

json_t *exchange_query(const struct exchange *exchange)
{
	json_t *query = json_object();

	MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
				  query);
	return query;
}

bool exchange_query_bytes(const struct exchange *exchange, const char *name, struct buf *bytes)
{
	const char *value =
		MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);

	if (!value)
		return false;

	scoped_heap char *decoded = xstrdup(value);

	buf_add(bytes, decoded, MHD_http_unescape(decoded));
	return true;
}

static enum MHD_Result add_raw_parameter(void *query, enum MHD_ValueKind kind, const char *name,
					 const char *value)
{
	(void)kind;
	buf_add_text(query, ((struct buf *)query)->len > 0 ? "&" : "?");
	buf_add_text(query, name);
	buf_add_text(query, value ? "=" : "");
	buf_add_text(query, value ? value : "");
	return MHD_YES;
}

/* libmicrohttpd has split it, and made a space of each plus. */
void exchange_add_raw_query(const struct exchange *exchange, struct buf *out)
{
	scoped_buf query = { 0 };

	MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, add_raw_parameter,
				  &query);
	for (size_t i = 0; i < query.len; i++)
		buf_add(out, query.data[i] == ' ' ? "+" : &query.data[i], 1);
}

struct header_visit {
	void (*visit)(void *context, const char *name, const char *value);
	void *context;
};

static enum MHD_Result visit_header(void *context, enum MHD_ValueKind kind, const char *name,
				    const char *value)
{
	const struct header_visit *each = context;

	(void)kind;
	each->visit(each->context, name, value ? value : "");
	return MHD_YES;
}

void exchange_each_header(const struct exchange *exchange,
			  void (*visit)(void *context, const char *name, const char *value),
			  void *context)
{
	MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, visit_header,
				  &(struct header_visit){ visit, context });
}

bool exchange_hold(struct exchange *exchange, uint64_t bytes, struct error *err)
{
	const struct byte_budget *budget = &exchange->budget;
	uint64_t change = bytes - exchange->held; /* wraps when it is less */

	exchange->held = bytes;
	return !budget->held || atomic_fetch_add(budget->held, change) + change <= budget->limit ||
	       fail_as(err, ERROR_BUSY, "too many large requests and replies are in progress");
}

static bool fail_too_large(struct error *err)
{
	return fail_as(
		err, ERROR_TOO_LARGE,
		"the request is larger than %lu MiB; send large files as multipart/form-data",
		REQUEST_BYTES_MAX / MiB(1));
}

static uint64_t stated_length(const struct exchange *exchange)
{
	return strtoull(exchange_header(exchange, "Content-Length") ?: "0", NULL, 10);
}

bool exchange_check_length(const struct exchange *exchange, struct error *err)
{
	return stated_length(exchange) <= REQUEST_BYTES_MAX || fail_too_large(err);
}

bool exchange_check_no_body(const struct exchange *exchange, struct error *err)
{
	return (stated_length(exchange) == 0 && !exchange_header(exchange, "Transfer-Encoding")) ||
	       fail_as(err, ERROR_INVALID, "a request for %.100s has no body", exchange->path);
}

bool exchange_add_to_body(struct exchange *exchange, const char *data, size_t len,
			  struct error *err)
{
	if (len > REQUEST_BYTES_MAX - exchange->body.len)
		return fail_too_large(err);
	if (!exchange_hold(exchange, exchange->body.len + len, err))
		return false;
	buf_add(&exchange->body, data, len);
	return true;
}

void exchange_drop_body(struct exchange *exchange)
{
	struct error ignored;

	buf_release(&exchange->body);
	exchange_hold(exchange, 0, &ignored);
}

void exchange_let_go(struct exchange *exchange)
{
	if (atomic_fetch_sub(&exchange->users, 1) > 1)
		return;
	if (exchange->release)
		exchange->release(exchange->state);
	for (size_t i = 0; i < HTTP_PARAMS_MAX; i++)
		free(exchange->params[i]);
	exchange_drop_body(exchange);
	exchange->finish(exchange);
}

/* libmicrohttpd restarts it when a timeout is set where there was none. */
void exchange_restart_timer(const struct exchange *exchange)
{
	MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
	MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
				  (unsigned)((exchange->patience_ms + 999) / 1000));
}
