/* A wrong answer is no sample, however fast. */
#pragma once

#include "common/json.h"

/* Fails unless `text` is an object with all the members of the "expected" in `order`. */
bool expected_check(const json_t *order, const char *text, size_t len, struct error *err);
