/* POST /v1/runs, in all its forms. */
#pragma once

#include "api/http/router.h"

bool run_post_take_piece(struct exchange *exchange, const struct form_piece *piece,
			 struct error *err);
bool run_post_handle(struct exchange *exchange, struct error *err);
