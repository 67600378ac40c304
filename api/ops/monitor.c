#include "api/ops/monitor.h"

#include "api/ops/cards.h"

#define ROUND_MS 1000
#define ANSWER_MS 100 /* from a question to a VMM until we look for the answer */
#define WATCHED_FOR SECONDS(30)

void monitor_note_watcher(struct monitor *monitor)
{
	monitor->watched_until = now_ms() + WATCHED_FOR;
}

/* False when the monitor is stopping. */
static bool sleep_until(struct monitor *monitor, int64_t deadline)
{
	scoped_lock(&monitor->lock);

	while (!monitor->is_stopping && now_ms() < deadline)
		cond_wait_until(&monitor->stop, &monitor->lock, deadline);
	return !monitor->is_stopping;
}

static void take_samples(struct monitor *monitor)
{
	struct sample hosts = { .queued = admission_used(monitor->core->admission).queue,
				.pool_ready = pool_level(monitor->core->pool).ready };

	windows_take_samples(monitor->windows, &hosts);
}

static void *make_rounds(void *arg)
{
	struct monitor *monitor = arg;
	int64_t sample_at = now_ms() + HISTORY_INTERVAL, round_at = now_ms() + ROUND_MS;

	while (sleep_until(monitor, MIN(round_at, sample_at))) {
		int64_t now = now_ms();

		if (now >= sample_at) {
			take_samples(monitor);
			sample_at += ((now - sample_at) / HISTORY_INTERVAL + 1) * HISTORY_INTERVAL;
		}

		bool has_asked = cards_sample(monitor, now < monitor->watched_until);

		round_at = has_asked ? now_ms() + ANSWER_MS : now + ROUND_MS - ANSWER_MS;
	}
	return NULL;
}

static void monitor_free(struct monitor *monitor)
{
	sandboxes_observe(monitor->core->sandboxes, NULL);
	windows_free(monitor->windows);
	traffic_free(monitor->traffic);
	free(monitor);
}

struct monitor *monitor_start(struct core *core, bool logs_requests, struct error *err)
{
	struct monitor *monitor = NEW(struct monitor);

	*monitor = (struct monitor){ .core = core,
				     .windows = windows_new(),
				     .traffic = traffic_new(),
				     .logs_requests = logs_requests,
				     .started_wall_ms = wall_ms(),
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .stop = PTHREAD_COND_INITIALIZER };
	cards_deal(monitor);
	errno = pthread_create(&monitor->thread, NULL, make_rounds, monitor);
	if (errno == 0)
		return monitor;
	fail_errno(err, "cannot start the monitor");
	monitor_free(monitor);
	return NULL;
}

void monitor_stop(struct monitor *monitor)
{
	pthread_mutex_lock(&monitor->lock);
	monitor->is_stopping = true;
	pthread_cond_signal(&monitor->stop);
	pthread_mutex_unlock(&monitor->lock);
	pthread_join(monitor->thread, NULL);
	monitor_free(monitor);
}
