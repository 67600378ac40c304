/* The paths of requests, with what the user typed escaped so that it stays one part of them. */
#pragma once

#include "common/buf.h"

/* The path of the member `name` of `collection`, such as "/v1/runs". The caller frees it. */
char *route_to(const char *collection, const char *name);

/* Adds a parameter to the query of `path`, unless `value` is NULL. */
void route_add_query(struct buf *path, const char *name, const char *value);
