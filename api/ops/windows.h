/* What each caller is shown: the whole host, or one tenant. Any thread may call. */
#pragma once

#include <sys/queue.h>

#include "api/ops/bulletin.h"
#include "api/ops/press.h"

struct window {
	struct tenant *tenant; /* NULL for the host's */
	struct bulletin *bulletin;
	struct press press[TOPIC_COUNT];

	/* The set's own. */
	struct windows *windows;
	TAILQ_ENTRY(window) entry;
	unsigned users, streams;
	int64_t used_at;
	int64_t month_cpu_ms; /* its tenant's, at the last sample */
};

/* When it is freed, no window may be open. */
struct windows *windows_new(void);
void windows_free(struct windows *windows);

/* A `scope` of NULL is the host. A tenant's window is made now, if it has none. */
struct window *window_open(struct windows *windows, struct tenant *scope);
void window_close(struct window *window);
DEFINE_SCOPED(window, window_close);

/* Counts a stream of events against the limits, or fails with ERROR_BUSY. */
bool window_begin_stream(struct window *window, struct error *err);
void window_end_stream(struct window *window);

/* Ends an interval of every history, and forgets the windows that have long had no use. */
void windows_take_samples(struct windows *windows, const struct sample *hosts);

struct tenant_figures {
	const struct tenant *tenant;
	struct figures figures;
};

/*
 * Fills in `each` for the `most` oldest windows of tenants that are not deleted, and returns how
 * many such windows there are in all. It is no use of them.
 */
size_t windows_figures(struct windows *windows, struct tenant_figures *each, size_t most);
