/* The file at `snapshot_path`: a blueprint as JSON and the VMM's state, under one checksum. */
#pragma once

#include "common/json.h"

#define SNAPSHOT_FILE_VERSION 1

bool snapshot_file_write(int fd, const json_t *blueprint, const struct buf *state,
			 struct error *err);

/* Returns the blueprint, and adds the state to `state`. Errors name the file. */
json_t *snapshot_file_read(const char *path, struct buf *state, struct error *err);
