/* The routes for those who operate the daemon (docs/monitoring.md). */
#pragma once

#include "api/ops/monitor.h"
#include "api/v1/access.h"

extern const struct route ops_routes[];

/* The server's `answered`: counts the request, and logs it if that was asked for. */
void ops_note_answer(const struct exchange *exchange, const struct route *route, int64_t took_us);

/* Whether it takes new work. */
bool ops_is_ready(struct core *core, struct error *err);

static inline struct monitor *monitor_of(const struct exchange *exchange)
{
	return ((const struct v1 *)exchange->context)->monitor;
}

/* Opens what the caller may see. */
static inline struct window *window_of(const struct exchange *exchange)
{
	return window_open(monitor_of(exchange)->windows, caller_of(exchange)->scope);
}
