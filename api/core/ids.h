/* Names that Mayfly makes up. */
#pragma once

#include <stddef.h>

/* Fills `chars` with `count` random ones of a-z and 0-9. Adds no NUL. */
void id_fill(char *chars, size_t count);
