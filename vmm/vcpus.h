/* The threads that run a VM's vCPUs. They live as long as the process. */
#pragma once

#include "vmm/ending.h"
#include "vmm/jail/plan.h"
#include "vmm/kvm.h"

/* Serves a port or memory access by the guest, on the vCPU's thread. */
typedef void vcpu_access_fn(void *context, struct kvm_run *run);

/*
 * Starts the threads, and returns once each is paused under its seccomp filter. A failure of that,
 * and any other exit from the guest, is declared to `ending`.
 */
struct vcpus *vcpus_start(const struct kvm *kvm, struct ending *ending,
			  const struct jail_plan *jail, vcpu_access_fn *access, void *context,
			  struct error *err);

void vcpus_resume(struct vcpus *vcpus);

/* Returns when every vCPU has left the guest with no access half done, so that it can be saved. */
void vcpus_pause(struct vcpus *vcpus);
