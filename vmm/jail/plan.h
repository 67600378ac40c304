/*
 * What the launcher tells a VMM about its jail, on the command line:
 *
 *	mayfly-vmm --serve FEATURES UID		runs a VM
 *	mayfly-vmm --try-jail FEATURES UID	goes through the jail's stages and exits
 */
#pragma once

#include "common/launcher_protocol.h"

#define JAIL_EVERYTHING (BIT(JAIL_FEATURE_COUNT) - 1)

struct jail_plan {
	uint64_t features; /* a BIT() for each; a VMM that fails at any runs no guest */
	uint64_t uid;	   /* and gid, with JAIL_UID */
};

static inline bool jail_has(const struct jail_plan *plan, enum jail_feature feature)
{
	return plan->features & BIT(feature);
}
