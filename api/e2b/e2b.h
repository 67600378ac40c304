/*
 * E2B's protocols (docs/e2b.md), on the same listeners as /v1. They translate, and hold no state.
 */
#pragma once

#include "api/http/server.h"

/* The one that a request is for, or NULL if it is for none. Its context is a `struct v1`. */
const struct service *e2b_service(const struct exchange *exchange);
