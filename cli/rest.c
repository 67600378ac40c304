#include "cli/rest.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "cli/patience.h"
#include "common/io.h"
#include "common/scope.h"
#include "common/unix.h"

#define REPLY_BYTES_MAX MiB(64)

struct exchange {
	const struct rest_request *request;
	int path_fd; /* of the socket's file, whose own path may not fit in an address */
	int sock;
	CURL *curl;
	struct curl_slist *headers;
	struct buf sent, received;
	long status; /* 0 until the reply's head has ended */
	char id[REST_ID_BYTES];
	struct patience patience;

	/* An upload or a download. */
	curl_off_t unsent; /* -1 if only its end will tell */
	bool has_moved;
	bool file_failed;
	struct error file_failure;
};

static void exchange_release(struct exchange *exchange)
{
	curl_easy_cleanup(exchange->curl);
	curl_slist_free_all(exchange->headers);
	buf_release(&exchange->sent);
	buf_release(&exchange->received);
	close_fd(&exchange->sock);
	close_fd(&exchange->path_fd);
}

/*
 * Keeps a copy of libcurl's socket, so that the connection can outlive the request. Handing it one
 * that is connected already does not work: 7.88 ignores CURL_SOCKOPT_ALREADY_CONNECTED.
 */
static int keep_socket(void *context, curl_socket_t sock, curlsocktype purpose)
{
	struct exchange *exchange = context;

	(void)purpose;
	close_fd(&exchange->sock);
	exchange->sock = fcntl(sock, F_DUPFD_CLOEXEC, 0);
	return exchange->sock < 0 ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

static void keep_id(struct exchange *exchange, const char *line, size_t len)
{
	scoped_heap char *text = xasprintf("%.*s", (int)len, line);
	char *value = text, *name = strsep(&value, ":");

	if (!value ||
	    (strcasecmp(name, "Mayfly-Run-Id") != 0 && strcasecmp(name, "Mayfly-Command-Id") != 0))
		return;
	value += strspn(value, " \t");
	snprintf(exchange->id, sizeof(exchange->id), "%.*s", (int)strcspn(value, " \t\r\n"), value);
}

/* Stops libcurl at the end of a 101. It cannot have read ahead: the client's frame comes first. */
static size_t on_header(char *line, size_t size, size_t count, void *context)
{
	struct exchange *exchange = context;

	if (line[0] == '\r' || line[0] == '\n')
		curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &exchange->status);
	else
		keep_id(exchange, line, size * count);
	return exchange->status == STATUS_SWITCHING_PROTOCOLS ? 0 : size * count;
}

static void count_moved(struct exchange *exchange, const struct rest_file *file, size_t len)
{
	exchange->has_moved = true;
	if (file->progress)
		progress_add(file->progress, len);
}

static size_t on_upload(char *bytes, size_t size, size_t count, void *context)
{
	struct exchange *exchange = context;
	const struct rest_file *file = exchange->request->upload;
	struct error *err = &exchange->file_failure;
	size_t room = MIN(size * count, (size_t)exchange->unsent);
	ssize_t len = room ? io_read_some(file->fd, bytes, room, WAIT_FOREVER, err) : 0;

	if (len < 0 && err->kind == ERROR_CLOSED && exchange->unsent < 0)
		return 0;
	if (len < 0) {
		fail(err, "%s: %s", file->name,
		     err->kind == ERROR_CLOSED ? "it shrank while it was read" : err->message);
		exchange->file_failed = true;
		return CURL_READFUNC_ABORT;
	}
	if (exchange->unsent > 0)
		exchange->unsent -= len;
	count_moved(exchange, file, (size_t)len);
	return (size_t)len;
}

static size_t on_download(struct exchange *exchange, const char *bytes, size_t len)
{
	const struct rest_file *file = exchange->request->download;
	struct error *err = &exchange->file_failure;
	curl_off_t total = -1;

	curl_easy_getinfo(exchange->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
	if (file->progress && total > 0)
		file->progress->total = (uint64_t)total;
	count_moved(exchange, file, len);
	if (file->sink) {
		exchange->file_failed = !file->sink(file->context, bytes, len, err);
		return exchange->file_failed ? 0 : len;
	}
	if (io_write(file->fd, bytes, len, WAIT_FOREVER, err))
		return len;
	fail_as(err, err->kind == ERROR_CLOSED ? ERROR_CANCELLED : err->kind, "%s: %s", file->name,
		err->message);
	exchange->file_failed = true;
	return 0;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
	struct exchange *exchange = context;

	if (exchange->request->download && exchange->status < 300)
		return on_download(exchange, bytes, size * count);
	buf_add(&exchange->received, bytes, size * count);
	return exchange->received.len <= REPLY_BYTES_MAX ? size * count : 0;
}

static void add_header(struct exchange *exchange, const char *line)
{
	exchange->headers = curl_slist_append(exchange->headers, line);
}

static bool add_keys(struct exchange *exchange, const struct rest_request *request,
		     struct error *err)
{
	scoped_buf key = { 0 };
	scoped_buf repeat = { 0 };

	if ((!request->as_owner && !wire_add_key(&key, err)) ||
	    !wire_add_header(&repeat, "Idempotency-Key:", request->idempotency_key,
			     "the idempotency key", err))
		return false;
	if (key.len > 0)
		add_header(exchange, key.data);
	if (repeat.len > 0)
		add_header(exchange, repeat.data);
	return true;
}

/*
 * A file that claims to be empty may be one of /proc's. libcurl sends what has no size in chunks.
 */
static void prepare_upload(struct exchange *exchange, const struct rest_file *file)
{
	off_t at = lseek(file->fd, 0, SEEK_CUR);
	struct stat info;
	bool has_size = fstat(file->fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > at;

	exchange->unsent = has_size ? info.st_size - at : -1;
	if (has_size && file->progress)
		file->progress->total = (uint64_t)exchange->unsent;
	add_header(exchange, "Content-Type: application/octet-stream");
	add_header(exchange, "Expect: 100-continue"); /* so that a refusal uses up no input */
	curl_easy_setopt(exchange->curl, CURLOPT_EXPECT_100_TIMEOUT_MS, (long)REST_TIMEOUT);
	curl_easy_setopt(exchange->curl, CURLOPT_UPLOAD, 1L);
	curl_easy_setopt(exchange->curl, CURLOPT_INFILESIZE_LARGE, exchange->unsent);
	curl_easy_setopt(exchange->curl, CURLOPT_READFUNCTION, on_upload);
	curl_easy_setopt(exchange->curl, CURLOPT_READDATA, exchange);
}

/* libcurl calls about once a second while nothing moves. */
static int on_tick(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		   curl_off_t sent)
{
	struct exchange *exchange = context;

	(void)to_get, (void)got, (void)to_send, (void)sent;
	if (exchange->status == 0)
		patience_remark(&exchange->patience, exchange->request->slow_note);
	return 0;
}

static void prepare_slow_note(struct exchange *exchange)
{
	exchange->patience = patience_for(NO_DEADLINE);
	curl_easy_setopt(exchange->curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(exchange->curl, CURLOPT_XFERINFOFUNCTION, on_tick);
	curl_easy_setopt(exchange->curl, CURLOPT_XFERINFODATA, exchange);
}

static void prepare(struct exchange *exchange, const struct rest_request *request)
{
	scoped_heap char *url = xasprintf("http://localhost%s", request->path);
	scoped_heap char *short_path = xasprintf("/proc/self/fd/%d", exchange->path_fd);
	CURL *curl = exchange->curl;

	for (const char *const *line = request->headers; line && *line; line++)
		add_header(exchange, *line);
	if (request->upload)
		prepare_upload(exchange, request->upload);
	if (request->slow_note)
		prepare_slow_note(exchange);
	if (request->upgrade) {
		add_header(exchange, "Connection: Upgrade");
		add_header(exchange, "Upgrade: mayfly-stream");
	}
	if (request->body) {
		add_header(exchange, "Content-Type: application/json");
		add_header(exchange, "Expect:"); /* saves a round trip */
		json_add_to_buf(&exchange->sent, request->body);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->sent.data);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)exchange->sent.len);
	}
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exchange->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "mayfly/" MAYFLY_VERSION);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);

	curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, short_path);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, keep_socket);
	curl_easy_setopt(curl, CURLOPT_SOCKOPTDATA, exchange);

	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
}

/* curl_easy_perform() would notice a cancellation only once a second. */
static CURLcode perform(CURL *curl, const int *cancel_fd)
{
	if (!cancel_fd)
		return curl_easy_perform(curl);

	struct curl_waitfd cancel = { .fd = *cancel_fd, .events = CURL_WAIT_POLLIN };
	CURLM *multi = curl_multi_init();
	int running = 1, left;

	curl_multi_add_handle(multi, curl);
	for (int ms = 0; running && curl_multi_poll(multi, &cancel, 1, ms, NULL) == CURLM_OK;
	     ms = INT_MAX)
		if (cancel.revents || curl_multi_perform(multi, &running) != CURLM_OK)
			break;

	const CURLMsg *end = curl_multi_info_read(multi, &left);
	CURLcode code = end ? end->data.result : CURLE_OUT_OF_MEMORY;

	curl_multi_remove_handle(multi, curl);
	curl_multi_cleanup(multi);
	return cancel.revents ? CURLE_ABORTED_BY_CALLBACK : code;
}

static bool was_cut_short(CURLcode code)
{
	return code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR;
}

static bool explain_transport(const struct site *site, CURLcode code, struct error *err)
{
	if (code == CURLE_COULDNT_CONNECT)
		return site_explain_absence(site, err);
	if (code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR || was_cut_short(code))
		fail_as(err, ERROR_CLOSED, "the daemon closed the connection without a reply");
	else if (code == CURLE_OPERATION_TIMEDOUT)
		fail_as(err, ERROR_TIMEOUT, "the daemon does not answer");
	else
		fail(err, "cannot read the daemon's reply: %s", curl_easy_strerror(code));
	return site_point_to_log(site, err);
}

static bool take_stream(struct exchange *exchange, struct rest_reply *reply, struct error *err)
{
	if (exchange->status != STATUS_SWITCHING_PROTOCOLS)
		return fail(err, "the daemon did not open a stream");
	memcpy(reply->id, exchange->id, sizeof(reply->id));
	reply->stream = take_fd(&exchange->sock);
	return true;
}

static bool take_body(const struct exchange *exchange, struct rest_reply *reply, struct error *err)
{
	const struct buf *text = &exchange->received;

	reply->body = text->len ? json_parse_object(text->data, text->len, err) : json_object();
	return reply->body || fail_context(err, "cannot read the daemon's reply");
}

static bool conclude(struct exchange *exchange, const struct site *site, CURLcode code,
		     struct rest_reply *reply, struct error *err)
{
	reply->status = exchange->status;
	if (exchange->file_failed) {
		*err = exchange->file_failure;
		return false;
	}
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return fail_as(err, ERROR_CANCELLED, "the request was cancelled");
	if (exchange->received.len > REPLY_BYTES_MAX)
		return fail_as(err, ERROR_TOO_LARGE, "the daemon's reply is too large");
	if (exchange->status >= 300 && (!was_cut_short(code) || exchange->request->upload))
		return wire_explain_refusal(exchange->status, &exchange->received, err);
	if (exchange->request->download && exchange->has_moved && was_cut_short(code)) {
		fail(err, "the daemon broke off before the end");
		return site_point_to_log(site, err);
	}
	if (code != CURLE_OK && exchange->status != STATUS_SWITCHING_PROTOCOLS)
		return explain_transport(site, code, err);
	return exchange->request->upgrade ? take_stream(exchange, reply, err)
					  : take_body(exchange, reply, err);
}

bool rest_send(const struct site *site, const struct rest_request *request,
	       struct rest_reply *reply, struct error *err)
{
	__attribute__((cleanup(exchange_release))) struct exchange exchange = {
		.request = request,
		.path_fd = open(site->socket, O_PATH | O_CLOEXEC),
		.sock = -1,
	};

	rest_reply_release(reply);
	if (exchange.path_fd < 0)
		return site_explain_absence(site, err);
	if (!add_keys(&exchange, request, err))
		return false;
	exchange.curl = curl_easy_init();
	if (!exchange.curl)
		return fail(err, "cannot set up libcurl");
	prepare(&exchange, request);
	if (conclude(&exchange, site, perform(exchange.curl, request->cancel_fd), reply, err))
		return true;
	if (exchange.has_moved && (rest_found_no_daemon(err) || err->kind == ERROR_BUSY))
		err->kind = ERROR_INTERNAL;
	return false;
}

bool rest_found_no_daemon(const struct error *err)
{
	return err->kind == ERROR_UNAVAILABLE || err->kind == ERROR_CLOSED;
}

void rest_reply_release(struct rest_reply *reply)
{
	json_decref(take(reply->body));
	close_fd(&reply->stream);
}
