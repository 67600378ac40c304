/* The routes under /v1/runs. */
#pragma once

#include "api/http/router.h"

bool runs_create(struct exchange *exchange, struct error *err);
bool runs_take_piece(struct exchange *exchange, const struct form_piece *piece, struct error *err);
bool runs_cancel(struct exchange *exchange, struct error *err);
bool runs_signal(struct exchange *exchange, struct error *err);
