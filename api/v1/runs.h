/* The routes under /v1/runs/{id}. */
#pragma once

#include "api/http/exchange.h"

bool runs_get(struct exchange *exchange, struct error *err);
bool runs_download(struct exchange *exchange, struct error *err);
bool runs_delete(struct exchange *exchange, struct error *err);
bool runs_signal(struct exchange *exchange, struct error *err);
