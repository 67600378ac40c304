/*
 * How much of the host's memory a process has. Asking takes none of its locks, so it cannot stall.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct process_memory {
	uint64_t resident_bytes;
	uint64_t own_bytes; /* of those, what no file backs */
};

/* Zeroed if /proc does not tell. */
struct process_memory process_memory(pid_t pid);
