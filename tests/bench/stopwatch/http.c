#include "tests/bench/stopwatch/http.h"

#include <string.h>

#include "common/scope.h"
#include "common/unix.h"
#include "tests/bench/stopwatch/contender.h"

#define VERSION "HTTP/1.0\r\nConnection: keep-alive\r\n"
#define END_OF_HEAD "\r\n\r\n"
#define HTTP_NO_CONTENT 204
#define HTTP_BAD_REQUEST 400

void http_close(struct http *http)
{
	close_fd(&http->sock);
}

static bool send_request(const struct http *http, const char *method, const char *target,
			 const json_t *body, struct error *err)
{
	scoped_buf content = { 0 };

	if (body)
		json_add_to_buf(&content, body);

	scoped_heap char *request =
		xasprintf("%s %s " VERSION "Content-Length: %zu" END_OF_HEAD "%s", method, target,
			  content.len, buf_text(&content));

	return io_write(http->sock, request, strlen(request), PATIENCE, err);
}

static bool read_more(const struct http *http, struct buf *into, struct error *err)
{
	char bytes[KiB(64)];
	ssize_t len = io_read_some(http->sock, bytes, sizeof(bytes), PATIENCE, err);

	if (len < 0)
		return false;
	buf_add(into, bytes, (size_t)len);
	return into->len <= ANSWER_BYTES_MAX || fail(err, "the reply is too long");
}

/* `name` is written "\nName: ". The caller frees the value, which is NULL if there is none. */
static char *header(const struct buf *head, const char *name)
{
	const char *line = strcasestr(head->data, name);
	const char *value = line ? line + strlen(name) : NULL;

	return value ? strndup(value, strcspn(value, "\r")) : NULL;
}

/* What came with the head goes in `body`. */
static bool read_head(struct http *http, struct buf *head, struct buf *body, struct error *err)
{
	const char *end;

	while (!(end = strstr(buf_text(head), END_OF_HEAD)))
		if (!read_more(http, head, err))
			return false;

	size_t len = (size_t)(end - head->data) + strlen(END_OF_HEAD);

	buf_add(body, head->data + len, head->len - len);
	buf_truncate(head, len);
	http->status = strtol(head->data + strcspn(head->data, " "), NULL, 10);
	return true;
}

/* A body without a length ends with the connection. */
static bool read_body(struct http *http, const struct buf *head, struct buf *body,
		      struct error *err)
{
	scoped_heap char *length = header(head, "\nContent-Length: ");
	scoped_heap char *connection = header(head, "\nConnection: ");
	size_t expected = length ? strtoul(length, NULL, 10) : SIZE_MAX;

	while (http->status != HTTP_NO_CONTENT && body->len < expected)
		if (!read_more(http, body, err)) {
			close_fd(&http->sock);
			return !length && err->kind == ERROR_CLOSED;
		}
	if (!connection || strcasecmp(connection, "keep-alive") != 0)
		close_fd(&http->sock);
	return true;
}

static bool have_connection(struct http *http, struct error *err)
{
	return http->sock >= 0 || (http->sock = unix_connect(http->path, err)) >= 0;
}

static bool check_status(const struct http *http, const struct buf *answer, struct error *err)
{
	return http->status < HTTP_BAD_REQUEST ||
	       fail(err, "%ld: %s", http->status, buf_text(answer));
}

bool http_call(struct http *http, const char *method, const char *target, const json_t *body,
	       struct buf *answer, struct error *err)
{
	scoped_buf head = { 0 };

	return (have_connection(http, err) && send_request(http, method, target, body, err) &&
		read_head(http, &head, answer, err) && read_body(http, &head, answer, err) &&
		check_status(http, answer, err)) ||
	       fail_context(err, "%s %s", method, target);
}

static char *poll_request(const char *target, const char *key, const char *etag)
{
	return xasprintf("GET %s " VERSION "Authorization: Bearer %s%s%s" END_OF_HEAD, target, key,
			 etag ? "\r\nIf-None-Match: " : "", etag ?: "");
}

/* A poller shares the CPU with what is timed, so a reply that says nothing new is hardly read. */
bool http_poll(struct http *http, const char *target, const char *key, char **request,
	       struct error *err)
{
	scoped_buf head = { 0 };
	scoped_buf answer = { 0 };

	*request = *request ?: poll_request(target, key, NULL);
	if (!have_connection(http, err) ||
	    !io_write(http->sock, *request, strlen(*request), PATIENCE, err) ||
	    !read_head(http, &head, &answer, err))
		return fail_context(err, "GET %s", target);
	if (http->status == HTTP_NOT_MODIFIED)
		return true;

	scoped_heap char *etag = header(&head, "\nETag: ");

	free(*request);
	*request = poll_request(target, key, etag);
	return (read_body(http, &head, &answer, err) && check_status(http, &answer, err)) ||
	       fail_context(err, "GET %s", target);
}
