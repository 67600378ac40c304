/* A program's own words, on standard error. */
#pragma once

#include "common/util.h"

/* Writes "program: message" as one line. Control characters in it cannot reach a terminal. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
