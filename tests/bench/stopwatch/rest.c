#include "tests/bench/stopwatch/rest.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "tests/bench/stopwatch/contender.h"
#include "tests/bench/stopwatch/http.h"

#define DAEMON_POLL_MS 20
#define HOST_POLL_MS 4
#define HOST_QUIET_POLLS 8
#define HOST_PATIENCE_MS 500

static bool daemon_rests(struct http *http, json_int_t vms, bool *rests, struct error *err)
{
	scoped_buf answer = { 0 };
	json_int_t used, ready, size;

	if (!http_call(http, "GET", "/v1/status", NULL, &answer, err))
		return false;

	scoped_json *status = json_parse(answer.data, answer.len, err);

	if (json_unpack(status, "{s{sI} s{sI sI}}", "capacity", "vms_used", &used, "pool", "ready",
			&ready, "size", &size) < 0)
		return fail(err, "the daemon's status makes no sense: %s", buf_text(&answer));
	*rests = used <= vms && ready == size;
	return true;
}

bool rest_await_daemon(const json_t *job, struct error *err)
{
	scoped_http http = HTTP_TO(json_get_text(job, "daemon"));
	json_int_t vms = json_integer_value(json_object_get(job, "vms"));
	struct wait wait = PATIENCE;
	bool rests = !http.path;

	while (!rests) {
		if (!daemon_rests(&http, vms, &rests, err))
			return false;
		if (now_ms() >= wait.deadline)
			return fail(err, "the daemon does not come to rest");
		poll(NULL, 0, rests ? 0 : DAEMON_POLL_MS);
	}
	return true;
}

/* The fourth field is the threads that can run, this one included, a slash, and all threads. */
static bool runs_alone(void)
{
	scoped_buf load = { 0 };
	struct error ignored;

	return io_read_file(AT_FDCWD, "/proc/loadavg", KiB(1), &load, &ignored) &&
	       strstr(buf_text(&load), " 1/");
}

void rest_await_host(void)
{
	int64_t deadline = now_ms() + HOST_PATIENCE_MS;

	for (int quiet = 0; quiet < HOST_QUIET_POLLS && now_ms() < deadline;) {
		poll(NULL, 0, HOST_POLL_MS);
		quiet = runs_alone() ? quiet + 1 : 0;
	}
}
