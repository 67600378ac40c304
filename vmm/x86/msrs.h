/* A vCPU's model-specific registers. */
#pragma once

#include "vmm/state.h"

/* Sets what firmware would have. */
bool msrs_reset(int vcpu_fd, struct error *err);

/* Saves or loads those that a guest can change. The local APIC is loaded first. */
bool msrs_transfer(int vcpu_fd, struct state *state, struct error *err);
