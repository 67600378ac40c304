/* GET /metrics. docs/monitoring.md lists them. */
#pragma once

#include "api/http/exchange.h"

bool metrics_get(struct exchange *exchange, struct error *err);
