/* The daemon's own folders. */
#pragma once

#include "common/error.h"

/* Removes `path` and all below it, as far as it can. Follows no links. */
void folder_remove(const char *path);

/* Leaves an empty folder at `path`, for its owner alone. */
bool folder_make_empty(const char *path, struct error *err);
