/*
 * Finds the place for the VMs' cgroups: below the cgroup that the daemon was started in, and only
 * if that is the daemon's to use.
 *
 *	START/mayfly-daemon	the daemon and the launcher, unless START is the host's root
 *	START/mayfly-vms	a cgroup for each VM
 *
 * Or below a cgroup that is lent for the purpose, so that the VMs need not end with the daemon's.
 *
 *	LENT/mayfly-keeper	whatever was in it
 *	LENT/mayfly-vms
 */
#pragma once

#include <sys/types.h>

#include "common/error.h"

#define CGROUP_TREE_BRANCH "mayfly-vms"

enum controller { CONTROLLER_CPU, CONTROLLER_MEMORY, CONTROLLER_PIDS, CONTROLLER_COUNT };

struct cgroup_tree {
	int fd;		      /* of mayfly-vms */
	uint64_t controllers; /* a BIT() for each that its children have; at least one */
};

/* The folder of a process's cgroup, which the caller frees. ERROR_UNAVAILABLE without cgroup v2. */
char *cgroup_tree_path_of(pid_t pid, struct error *err);

/* Makes what is not there yet. `lent` is a folder, or NULL. On failure `fd` is -1. */
bool cgroup_tree_open(struct cgroup_tree *tree, const char *lent, struct error *err);

/* False, with their names, if any controllers are missing. */
bool cgroup_tree_is_whole(const struct cgroup_tree *tree, struct error *err);

/* False if the kernel can swap, and the VMs' cgroups cannot forbid it. */
bool cgroup_tree_prevents_swap(const struct cgroup_tree *tree, struct error *err);
