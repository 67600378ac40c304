/* A run's reply as events, one JSON object a line. */
#pragma once

#include "api/http/reply.h"
#include "api/v1/run_feed.h"

bool run_lines_are_wanted(const struct exchange *exchange);

/* Takes what `feed` holds. */
bool run_lines_reply(struct exchange *exchange, struct run_feed *feed);
