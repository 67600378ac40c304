/* The descriptors of one KVM virtual machine. Documentation/virt/kvm/api.rst is the reference. */
#pragma once

#include <linux/kvm.h>

#include "common/bounds.h"
#include "vmm/guest_mem.h"

#define KVM_DEVICE "/dev/kvm"

struct kvm {
	int system_fd;
	int vm_fd;
	unsigned vcpu_count;
	int vcpu_fd[VCPUS_MAX];
};

/* ioctl(), with an error that names the request. */
#define kvm_call(fd, request, arg, err) kvm_call_named(fd, request, #request, (uintptr_t)(arg), err)
bool kvm_call_named(int fd, unsigned long request, const char *name, uintptr_t arg,
		    struct error *err);

/* Makes a VM with `mem` as its RAM. Takes `system_fd`, which is KVM_DEVICE. */
bool kvm_init(struct kvm *kvm, int system_fd, const struct guest_mem *mem, struct error *err);

/* Comes after the interrupt controller is made. */
bool kvm_add_vcpus(struct kvm *kvm, unsigned count, struct error *err);

/* 0 if KVM lacks the capability. */
int kvm_capability(const struct kvm *kvm, int capability);

/* Maps the page in which a vCPU says why it exited. */
struct kvm_run *kvm_map_run(const struct kvm *kvm, unsigned vcpu, struct error *err);

/* Has KVM itself signal `event_fd` when the guest writes to `addr`. */
bool kvm_route_write(const struct kvm *kvm, guest_addr_t addr, int event_fd, struct error *err);

/* Has KVM raise the edge-triggered `irq` when `event_fd` is signalled. */
bool kvm_route_irq(const struct kvm *kvm, uint32_t irq, int event_fd, struct error *err);
