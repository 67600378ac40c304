/* How much memory this process and its children may have. */
#pragma once

#include <stdint.h>

/* The machine's, or less if a cgroup above us, such as a container's or a service's, says so. */
uint64_t host_memory_bytes(void);
