/*
 * The virtual machine: RAM, vCPUs, a board and five devices. A process has one. It is never taken
 * apart, even after a failure: the process exits, and the kernel does that faster.
 *
 * Call vm_boot(), vm_restore() or vm_resume() once, and anything else only if that succeeded.
 * Descriptors are in the order of vmm_protocol.h; those that the VM keeps become -1.
 */
#pragma once

#include "vmm/ending.h"
#include "vmm/jail/plan.h"

/* Opens what the VM needs of the host's file system, then enters the jail. */
struct vm *vm_new(struct loop *loop, struct ending *ending, const struct jail_plan *jail,
		  struct error *err);

/*
 * Each leaves the VM paused, and every thread under its seccomp filter. A VM that cannot go on on
 * this host is ERROR_CONFLICT.
 */
bool vm_boot(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err);
bool vm_restore(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err);
bool vm_resume(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err);

/* Each pauses the VM, which can go on afterwards, whatever the outcome. */
bool vm_snapshot(struct vm *vm, const int fds[VMM_SNAPSHOT_FDS], struct error *err);
bool vm_save(struct vm *vm, const struct vmm_request *request, int fds[VMM_SAVE_FDS],
	     uint32_t *layers_kept, struct error *err);

void vm_run(struct vm *vm);
void vm_pause(struct vm *vm);

/* Takes `fd`, and joins it to a vsock port of the guest. */
void vm_connect(struct vm *vm, int fd, uint32_t port, bool for_client);

/* Takes `wire`, and plugs it into the NIC in place of any other. */
bool vm_link(struct vm *vm, int wire, struct error *err);

/* Fills in all but the console. */
void vm_count(const struct vm *vm, struct vmm_counters *counters);

bool vm_save_working_set(struct vm *vm, int fd, struct error *err);
