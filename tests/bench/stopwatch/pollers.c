#include "tests/bench/stopwatch/pollers.h"

#include <poll.h>
#include <stdatomic.h>

#include "common/frame.h"
#include "tests/bench/stopwatch/contender.h"
#include "tests/bench/stopwatch/dummy.h"
#include "tests/bench/stopwatch/http.h"

#define PERIOD SECONDS(1)
#define READY_POLL_MS 50

struct crowd {
	const char *daemon, *path, *key;
	int sock; /* readable when it is time to stop */
	int64_t began;
	unsigned size;
	atomic_uint joined, answered, polls, unchanged;
	atomic_bool has_failed;
	struct error *err; /* whoever fails first fills it in */
};

/* False if it is time to stop. */
static bool sleep_until(const struct crowd *crowd, int64_t moment)
{
	struct error ignored;

	return !io_wait(crowd->sock, POLLIN, WAIT_UNTIL(moment), &ignored) && !crowd->has_failed;
}

/* One that is late asks again at once, but does not make up for the turns that it missed. */
static void *be_poller(void *arg)
{
	struct crowd *crowd = arg;
	scoped_http http = HTTP_TO(crowd->daemon);
	int64_t due = crowd->began + PERIOD * crowd->joined++ / crowd->size;
	scoped_heap char *request = NULL;
	struct error err;

	for (bool is_first = true; sleep_until(crowd, due); is_first = false) {
		if (!http_poll(&http, crowd->path, crowd->key, &request, &err) &&
		    !atomic_exchange(&crowd->has_failed, true))
			*crowd->err = err;
		crowd->answered += is_first;
		crowd->polls++;
		crowd->unchanged += http.status == HTTP_NOT_MODIFIED;
		due = MAX(due + PERIOD, now_ms());
	}
	return NULL;
}

/* Returns the moment from which polls count. */
static int64_t announce(struct crowd *crowd)
{
	struct error ignored;

	while (crowd->answered < crowd->size && sleep_until(crowd, now_ms() + READY_POLL_MS))
		;
	crowd->polls = crowd->unchanged = 0;
	if (!crowd->has_failed)
		frame_write(crowd->sock, FRAME_STARTED, NULL, 0, PATIENCE, &ignored);
	return now_ms();
}

json_t *pollers_run(const json_t *job, int sock, struct error *err)
{
	const char *dummy = json_get_text(job, "dummy");

	if (dummy && !dummy_start(dummy, err))
		return NULL;

	struct crowd crowd = {
		.daemon = dummy ?: json_get_text(job, "daemon"),
		.path = json_get_text(job, "path"),
		.key = json_get_text(job, "key"),
		.sock = sock,
		.began = now_ms(),
		.size = (unsigned)json_integer_value(json_object_get(job, "clients")),
		.err = err,
	};
	scoped_heap pthread_t *threads = xcalloc(crowd.size, sizeof(*threads));
	unsigned started = 0;

	while (started < crowd.size &&
	       pthread_create(&threads[started], NULL, be_poller, &crowd) == 0)
		started++;
	if (started < crowd.size && !atomic_exchange(&crowd.has_failed, true))
		fail(err, "cannot start %u pollers", crowd.size);

	int64_t since = announce(&crowd);

	while (started > 0)
		pthread_join(threads[--started], NULL);
	if (crowd.has_failed)
		return NULL;
	return json_pack("{si si sI}", "polls", (int)crowd.polls, "unchanged", (int)crowd.unchanged,
			 "ms", (json_int_t)(now_ms() - since));
}
