/* The daemon's side of mayfly-launcher. Any thread may call. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "common/launcher_protocol.h"

struct jail_settings {
	bool required; /* anything missing is fatal */
	uint64_t first_uid, uid_count;
	const char *cgroup; /* the folder of one that is lent for the VMs, or NULL */
	bool shares_cgroup; /* the VMs stay in ours instead, and no cgroup is touched */
};

/* A part of the jail that this host does not give. */
struct jail_gap {
	const char *feature;
	const char *reason; /* with how to mend it */
};

/* A VMM. Whoever has this closes the descriptors, and only once the process is dead. */
struct vmm_process {
	pid_t pid;
	int pidfd;
	int cgroup_fd; /* or -1 */
	int lease_fd;  /* keeps its uid its own; or -1 */
};

/* Learns how much of the jail the host gives, and logs what is missing. */
struct launcher *launcher_start(const struct jail_settings *settings, struct error *err);

/* Kills the VMMs that were not spared, and returns when their cgroups are gone. */
void launcher_stop(struct launcher *launcher);

/* What is missing, up to a NULL `feature`. It never changes. */
const struct jail_gap *launcher_gaps(const struct launcher *launcher);

/* Starts a VMM on `listener`. A launcher that has died is replaced, but never by a weaker one. */
bool launcher_launch(struct launcher *launcher, const struct vm_size *size, int listener,
		     struct vmm_process *process, struct error *err);

/*
 * Lets a VMM outlive the daemon, and fills in `process` unless that is NULL. It may be an earlier
 * daemon's. ERROR_NOT_FOUND if it has ended.
 */
bool launcher_spare(struct launcher *launcher, const struct process_name *name,
		    struct vmm_process *process, struct error *err);
