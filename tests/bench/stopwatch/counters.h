/*
 * What the whole host does between two moments: "vm_exits", "page_faults" and "system_calls".
 *
 * The first and the last are tracepoints, which take root and a mounted tracefs. What cannot be
 * counted is left out. Page faults are the host's, those that KVM takes for a guest included.
 */
#pragma once

#include "common/json.h"
#include "common/scope.h"

/* Every system call and VM exit on the host is slower until they are freed. */
struct counters *counters_open(void);
void counters_free(struct counters *counters);
DEFINE_SCOPED(counters, counters_free);

void counters_start(struct counters *counters);

/* A new object, with the counts since the start. */
json_t *counters_stop(struct counters *counters);
