/* Times as the API writes and reads them. Inside, they are milliseconds since 1970. */
#pragma once

#include "common/json.h"

/* RFC 3339, in UTC. */
json_t *time_to_json(int64_t ms);

/* Replaces the integer under `key` with that. */
void time_rewrite(json_t *object, const char *key);

/* A date, which is midnight in UTC, or an RFC 3339 time. */
bool time_parse(const char *text, int64_t *ms);
