/*
 * The virtual machine: RAM, vCPUs, a board and devices. A process has one. It is never taken apart,
 * even after a failure: the process exits, and the kernel does that faster.
 *
 * Call one of those that make a VM once, and anything else only if that succeeded. Each leaves the
 * VM paused, and every thread under its seccomp filter. A VM that cannot go on on this host is
 * ERROR_CONFLICT. Descriptors are in the order of vmm_protocol.h; those that the VM keeps become
 * -1.
 */
#pragma once

#include "common/unix.h"
#include "vmm/ending.h"
#include "vmm/jail/plan.h"

/* Opens what the VM needs of the host's file system, then enters the jail. */
struct vm *vm_new(struct loop *loop, struct ending *ending, const struct jail_plan *jail,
		  struct error *err);

bool vm_is_described(const struct vm *vm);

void vm_run(struct vm *vm);
void vm_pause(struct vm *vm);

/* Frees the pages of its working set that were copied in vain. The guest stops for a moment. */
void vm_be_thrifty(struct vm *vm);

/* Fills in all but the console. */
void vm_count(const struct vm *vm, struct vmm_counters *counters);

/* Passes on the guest's last words, before the process exits. Needs no VM to have been made. */
void vm_finish(struct vm *vm);

/* The stock machine. These three make it. */

bool vm_boot(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err);
bool vm_restore(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err);
bool vm_resume(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err);

/* Each pauses the VM, which can go on afterwards, whatever the outcome. */
bool vm_snapshot(struct vm *vm, const int fds[VMM_SNAPSHOT_FDS], struct error *err);
bool vm_save(struct vm *vm, const struct vmm_request *request, int fds[VMM_SAVE_FDS],
	     uint32_t *layers_kept, struct error *err);

/* Takes `fd`, and joins it to a vsock port of the guest. */
void vm_connect(struct vm *vm, int fd, uint32_t port, bool for_client);

/* Takes `wire`, and plugs it into the NIC in place of any other. */
bool vm_link(struct vm *vm, int wire, struct error *err);

bool vm_save_working_set(struct vm *vm, int fd, struct error *err);

/* A described machine. These two make it. The rest are the operations of the same names. */

bool vm_boot_described(struct vm *vm, const struct vm_size *size,
		       const struct vmm_description *description, struct unix_fds *fds,
		       struct error *err);
bool vm_load_described(struct vm *vm, const struct vm_size *size,
		       const struct vmm_description *description, struct unix_fds *fds,
		       struct error *err);

bool vm_dump(struct vm *vm, const int fds[VMM_DUMP_FDS], struct error *err);
bool vm_join(struct vm *vm, int *fd, uint32_t port, struct error *err);
bool vm_tune(struct vm *vm, uint64_t index, const struct vmm_device *wanted, struct error *err);
bool vm_swap_file(struct vm *vm, uint64_t index, int *fd, struct error *err);
bool vm_ask_balloon(struct vm *vm, struct vmm_balloon_statistics *statistics, struct error *err);
bool vm_ctrl_alt_del(struct vm *vm, struct error *err);
