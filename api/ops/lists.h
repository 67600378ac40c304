/* The lists of VMs, put together from the entries that their cards keep. Any thread may call. */
#pragma once

#include "api/ops/monitor.h"

/* Adds all of /v1/vms. */
void lists_print_vms(struct monitor *monitor, const struct tenant *scope, struct buf *out);

/* Adds all of /v1/sandboxes, or nothing if that has several pages or a bulky entry. */
void lists_print_sandboxes(struct monitor *monitor, const struct tenant *scope, struct buf *out);

/* The same for /v1/sandboxes?kind=sandbox. */
void lists_print_lasting(struct monitor *monitor, const struct tenant *scope, struct buf *out);
