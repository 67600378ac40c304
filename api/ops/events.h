/* GET /v1/events: a bulletin's events, as lines. */
#pragma once

#include "api/http/exchange.h"

bool events_follow(struct exchange *exchange, struct error *err);
