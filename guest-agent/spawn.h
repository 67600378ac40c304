/* Starts a program as one of the guest's users. */
#pragma once

#include "guest-agent/account.h"
#include "guest-agent/cgroup.h"

struct spawn {
	const char **argv; /* the first is looked up in env's PATH, as a shell would */
	const char **env;
	const struct account *account;
	const char *cwd;
	const int *stdio;  /* three */
	bool has_terminal; /* which they all are */
	const struct cgroup *cgroup;

	/* Out: 0, or why the program did not start. The child then exits as a shell's would. */
	int error;
	const char *culprit; /* the folder or the program */
};

/* An array of strings as `argv` or `env`. The caller frees the list alone. */
const char **spawn_list(const json_t *array);

/* The child leads a session of its own. `*pid` is set before it first runs. */
bool spawn(struct spawn *plan, pid_t *pid, struct error *err);
