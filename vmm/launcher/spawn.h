/* The launcher's half of the jail: from clone to exec. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "vmm/jail/plan.h"

/* The descriptors stay the caller's. */
struct spawn {
	struct jail_plan plan;
	struct vm_size size;
	int program_fd; /* above VMM_LISTENER_FD */
	int cgroup_fd;	/* or -1 */
	int output_fd;	/* in place of all three standard streams */
	int listener;	/* -1 for a trial, which is our own child rather than our parent's */
};

/* Returns a pidfd. A child that fails before its exec says why on `output_fd`, and exits. */
int spawn_vmm(const struct spawn *spawn, pid_t *pid, struct error *err);
