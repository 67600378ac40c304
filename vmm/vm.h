/*
 * The virtual machine: RAM, vCPUs, a board and three devices. A process has one. It is never taken
 * apart, even after a failure: the process exits, and the kernel does that faster.
 *
 * Call vm_boot() or vm_restore() once, and anything else only if that succeeded. Descriptors are
 * in the order of vmm_protocol.h; those that the VM keeps become -1.
 */
#pragma once

#include "vmm/ending.h"
#include "vmm/jail/plan.h"

/* Opens what the VM needs of the host's file system, then enters the jail. */
struct vm *vm_new(struct loop *loop, struct ending *ending, const struct jail_plan *jail,
		  struct error *err);

/* Each leaves the VM paused, and every thread under its seccomp filter. */
bool vm_boot(struct vm *vm, const struct vmm_request *request, int fds[VMM_BOOT_FDS],
	     struct error *err);
bool vm_restore(struct vm *vm, const struct vmm_request *request, int fds[VMM_RESTORE_FDS],
		struct error *err);
bool vm_snapshot(struct vm *vm, const int fds[VMM_SNAPSHOT_FDS], struct error *err);

void vm_run(struct vm *vm);

/* Takes `fd`, and joins it to a vsock port of the guest. */
void vm_connect(struct vm *vm, int fd, uint32_t port);

bool vm_save_working_set(struct vm *vm, int fd, struct error *err);
