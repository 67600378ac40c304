/*
 * A template's snapshots, one for each size of VM: a cache on disk, built on demand. A snapshot's
 * folder gets its name only when it is whole. Any thread may call.
 */
#pragma once

#include "api/core/template.h"

#define SNAPSHOTS_KEPT 16

/* `template` must outlive it. */
struct snapshots *snapshots_open(const char *dir, const struct template *template,
				 struct error *err);
void snapshots_free(struct snapshots *snapshots);

/*
 * A paused clone. A snapshot that is missing, or that a VMM refuses, is built anew first. A wait
 * for somebody else's build of it ends if the peer of `client_fd`, unless that is -1, hangs up.
 */
struct machine *snapshots_clone(struct snapshots *snapshots, const struct vm_size *size,
				int client_fd, struct error *err);
