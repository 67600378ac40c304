/* All of one vCPU, in a snapshot. */
#pragma once

#include "vmm/kvm.h"
#include "vmm/state.h"

/* The vCPU is paused; to be loaded, it has never run. */
bool cpu_state_transfer(const struct kvm *kvm, unsigned vcpu, struct state *state,
			struct error *err);
