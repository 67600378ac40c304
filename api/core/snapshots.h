/*
 * Stock snapshots, one for each template, size of VM and standby: a cache on disk, built on demand.
 * A snapshot's folder gets its name only when it is whole. Any thread may call.
 */
#pragma once

#include "api/core/template.h"

#define SNAPSHOTS_KEPT 24

/* That of `base` at the usual size is never evicted. */
struct snapshots *snapshots_open(const char *dir, const struct template *base, struct error *err);
void snapshots_free(struct snapshots *snapshots);

struct clone_order {
	struct vm_size size;
	enum standby standby; /* one that fits the template */
	int client_fd; /* or -1; if its peer hangs up, a wait for somebody else's build ends */

	/* Out: what it took to build a snapshot of any but the usual size for this order. */
	int64_t build_cpu_ms;
};

/* A paused clone. A snapshot that is missing, or that a VMM refuses, is built anew first. */
struct machine *snapshots_clone(struct snapshots *snapshots, const struct template *template,
				struct clone_order *order, struct error *err);
