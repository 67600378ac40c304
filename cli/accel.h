/* What runs the VMs: this machine's KVM, or that of an emulated host. */
#pragma once

#include "cli/args.h"
#include "common/buf.h"

enum accel { ACCEL_AUTO, ACCEL_KVM, ACCEL_EMULATED };

#define ACCEL_EMULATION_CAVEAT "slow, and meant for trying and testing"

/* The name that --accel and the API use. */
const char *accel_name(enum accel accel);

/* What the user asks for: by --accel, or else by MAYFLY_ACCEL. */
bool accel_wanted(const struct args *args, enum accel *accel, struct error *err);

/* Runs a tiny guest. Returns an `enum kvm_probe` or -1, and in `finding` a line to show. */
int accel_probe(struct buf *finding, struct error *err);

/*
 * Settles `*accel` on KVM or emulation, for a daemon that is about to start. It falls back only
 * from ACCEL_AUTO, never for a mere lack of permission, and says so when it does.
 */
bool accel_settle(enum accel *accel, struct error *err);
