#include "api/ops/windows.h"

#include <search.h>

struct windows {
	struct window *host;

	pthread_mutex_t lock;
	TAILQ_HEAD(, window) tenants; /* oldest first */
	void *by_tenant;	      /* a tsearch() tree of the same */
	unsigned tenants_streams;
};

static struct window *window_new(struct windows *windows, struct tenant *tenant)
{
	struct window *window = NEW(struct window);

	*window = (struct window){ tenant, bulletin_new(), .windows = windows,
				   .month_cpu_ms = tenant ? tenant->cpu_ms_this_month : 0 };
	for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
		pthread_mutex_init(&window->press[topic].lock, NULL);
	return window;
}

static void window_free(void *node)
{
	struct window *window = node;

	for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
		press_release(&window->press[topic]);
	bulletin_free(window->bulletin);
	free(window);
}

struct windows *windows_new(void)
{
	struct windows *windows = NEW(struct windows);

	windows->host = window_new(windows, NULL);
	pthread_mutex_init(&windows->lock, NULL);
	TAILQ_INIT(&windows->tenants);
	return windows;
}

void windows_free(struct windows *windows)
{
	tdestroy(windows->by_tenant, window_free);
	window_free(windows->host);
	free(windows);
}

/* By address, since a later tenant may have the name of one that was deleted. */
static int compare_tenants(const void *a, const void *b)
{
	uintptr_t first = (uintptr_t)((const struct window *)a)->tenant;
	uintptr_t second = (uintptr_t)((const struct window *)b)->tenant;

	return (first > second) - (first < second);
}

static struct window *find_or_make(struct windows *windows, struct tenant *tenant)
{
	struct window **found =
		tfind(&(struct window){ .tenant = tenant }, &windows->by_tenant, compare_tenants);

	if (found)
		return *found;

	struct window *window = window_new(windows, tenant);

	if (!tsearch(window, &windows->by_tenant, compare_tenants))
		abort();
	TAILQ_INSERT_TAIL(&windows->tenants, window, entry);
	return window;
}

struct window *window_open(struct windows *windows, struct tenant *scope)
{
	scoped_lock(&windows->lock);
	struct window *window = scope ? find_or_make(windows, scope) : windows->host;

	window->users++;
	return window;
}

void window_close(struct window *window)
{
	scoped_lock(&window->windows->lock);

	window->users--;
	window->used_at = now_ms();
}

/* Tenants cannot use up the operator's streams, nor one tenant all the others'. */
bool window_begin_stream(struct window *window, struct error *err)
{
	struct windows *windows = window->windows;
	scoped_lock(&windows->lock);

	if (window->streams >= (window->tenant ? TENANT_STREAMS_MAX : HOST_STREAMS_MAX) ||
	    (window->tenant && windows->tenants_streams >= ALL_TENANTS_STREAMS_MAX))
		return fail_as(err, ERROR_BUSY,
			       "too many streams of events are open; close one, or poll with "
			       "follow=false");
	window->streams++;
	windows->tenants_streams += window->tenant != NULL;
	return true;
}

void window_end_stream(struct window *window)
{
	scoped_lock(&window->windows->lock);

	window->streams--;
	window->windows->tenants_streams -= window->tenant != NULL;
}

/* A tenant's count begins again with each month. */
static int64_t cpu_since_last_sample(struct window *window)
{
	int64_t before = window->month_cpu_ms;

	window->month_cpu_ms = window->tenant->cpu_ms_this_month;
	return window->month_cpu_ms - (window->month_cpu_ms >= before ? before : 0);
}

void windows_take_samples(struct windows *windows, const struct sample *hosts)
{
	scoped_lock(&windows->lock);
	int64_t all_cpu_ms = 0, now = now_ms();

	for (struct window *window = TAILQ_FIRST(&windows->tenants), *next; window; window = next) {
		int64_t cpu_ms = cpu_since_last_sample(window);

		next = TAILQ_NEXT(window, entry);
		all_cpu_ms += cpu_ms;
		bulletin_take_sample(window->bulletin, cpu_ms, NULL);
		if (window->users == 0 &&
		    (window->tenant->deleted || now - window->used_at > WINDOW_KEPT)) {
			TAILQ_REMOVE(&windows->tenants, window, entry);
			tdelete(window, &windows->by_tenant, compare_tenants);
			window_free(window);
		}
	}
	bulletin_take_sample(windows->host->bulletin, all_cpu_ms, hosts);
}

size_t windows_figures(struct windows *windows, struct tenant_figures *each, size_t most)
{
	scoped_lock(&windows->lock);
	const struct window *window;
	size_t count = 0;

	TAILQ_FOREACH(window, &windows->tenants, entry)
		if (!window->tenant->deleted && count++ < most) {
			each->tenant = window->tenant;
			bulletin_figures(window->bulletin, &each++->figures);
		}
	return count;
}
