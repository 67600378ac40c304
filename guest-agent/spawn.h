/* Starts a program as the guest's user. */
#pragma once

#include "guest-agent/cgroup.h"

struct spawn {
	const char **argv; /* the first is looked up in env's PATH, as a shell would */
	const char **env;
	int stdio[3];
	const struct cgroup *cgroup;

	/* Out: 0, or why the program did not start. The child then exits as a shell's would. */
	int error;
};

/* Returns the child, which leads a session of its own. */
pid_t spawn(struct spawn *plan, struct error *err);
