/* Reads a multipart/form-data body as it arrives, and hands its pieces to a route. */
#pragma once

#include "api/http/router.h"

struct form *form_new(struct exchange *exchange, const struct route *route, struct error *err);
bool form_feed(struct form *form, const char *data, size_t len, struct error *err);

/* Frees `form`. Fails if the body stopped short. */
bool form_end(struct form *form, struct error *err);
