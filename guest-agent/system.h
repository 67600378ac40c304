/* The guest as a whole: bringing it up, and making a clone of it a machine of its own. */
#pragma once

#include "common/json.h"

/* Held open, so that they work whatever a task does to the file system. */
struct system {
	int scratch_fd;
	int random_fd;
	int null_fd;
};

/* Mounts the image under a writable overlay, makes that the root, and sets the kernel up. */
bool system_start(struct system *system, struct error *err);

/* Applies the "seed", "time_ms" and "disk_mib" of a request, where it has them. */
bool system_refresh(const struct system *system, const json_t *request, struct error *err);
