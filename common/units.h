/* Numbers as people type them. Every failure is ERROR_INVALID. */
#pragma once

#include "common/error.h"

/* A whole number from `min` to `max`. */
bool parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count, struct error *err);

/* "512M", "1.5G", "2GiB", "1g": powers of 1024, rounded up to MiB. A bare number is MiB. */
bool parse_mib(const char *text, uint64_t *mib, struct error *err);

/* "500ms", "90s", "1.5m", "1h30m", "2d". A bare number is seconds. */
bool parse_duration(const char *text, int64_t *ms, struct error *err);
