/* The other programs that the relay runs. None of them outlives it. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

/* Finds `name` in PATH or an sbin folder, or says to install `package`. The caller frees it. */
char *relay_tool_find(const char *name, const char *package, struct error *err);

/*
 * Starts the program at argv[0], out of reach of the terminal's signals. It writes to `output_fd`,
 * and inherits the descriptors in `kept`, which end with -1. Call this from the main thread: the
 * kernel kills the program when the calling thread ends.
 */
pid_t relay_tool_start(char *const *argv, int output_fd, const int *kept, struct error *err);
