/* The routes that dashboards poll, and their ETags. */
#pragma once

#include "api/http/exchange.h"

/* For a reply_head. Each key is shown something else, and a cache must always ask. */
#define POLL_HEADERS(etag) "ETag", (etag), "Cache-Control", "private, no-cache"

bool polls_vms(struct exchange *exchange, struct error *err);
bool polls_runs(struct exchange *exchange, struct error *err);
bool polls_history(struct exchange *exchange, struct error *err);

/* For a list of sandboxes that is made after this, and differs only in their ages. To be freed. */
char *polls_weak_etag(const struct exchange *exchange, bool has_runs);

/* Replies with the whole of that list, if it is small enough to be shared. */
bool polls_try_sandboxes(struct exchange *exchange, bool has_runs, const char *etag);

/* Whether If-None-Match has `etag`. */
bool polls_is_current(const struct exchange *exchange, const char *etag);
bool polls_reply_unchanged(struct exchange *exchange, const char *etag);
