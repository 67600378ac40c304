/*
 * The VMM's half of its jail (docs/jail.md).
 *
 * The launcher has put it in its namespaces and its cgroup, with the privilege to finish the job.
 * It gives that up in the order below. After a failure it must run no guest.
 */
#pragma once

#include "common/error.h"
#include "vmm/jail/plan.h"
#include "vmm/jail/rules.h"

/* `words` are FEATURES and UID. */
bool jail_plan_parse(struct jail_plan *plan, char *const words[2], struct error *err);

/* Comes before any file is opened for the VM, since a file remembers the powers of its opener. */
bool jail_prepare(struct error *err);

/* Gives up the file system, the user and every capability. There must be only one thread. */
bool jail_enter(const struct jail_plan *plan, struct error *err);

/* Holds the calling thread to its list of system calls. Any other kills the process. */
bool jail_filter(const struct jail_plan *plan, enum jail_thread thread, struct error *err);
