#include "vmm/kvm.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define NEEDED(capability) \
	{ \
		capability, #capability \
	}

static const struct {
	int capability;
	const char *name;
} needed[] = {
	NEEDED(KVM_CAP_IRQCHIP),
	NEEDED(KVM_CAP_IRQFD),
	NEEDED(KVM_CAP_IOEVENTFD_ANY_LENGTH),
	NEEDED(KVM_CAP_IMMEDIATE_EXIT),
	NEEDED(KVM_CAP_MP_STATE),
};

bool kvm_call_named(int fd, unsigned long request, const char *name, uintptr_t arg,
		    struct error *err)
{
	return ioctl(fd, request, arg) >= 0 || fail_errno(err, "%s failed", name);
}

int kvm_capability(const struct kvm *kvm, int capability)
{
	int value = ioctl(kvm->vm_fd, KVM_CHECK_EXTENSION, capability);

	return MAX(value, 0);
}

bool kvm_init(struct kvm *kvm, int system_fd, const struct guest_mem *mem, struct error *err)
{
	*kvm = (struct kvm){ .system_fd = system_fd, .vm_fd = -1 };
	if (ioctl(system_fd, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
		return fail(err, KVM_DEVICE " does not speak KVM's API %d", KVM_API_VERSION);

	/* It takes every lock of the address space, and gives up if any signal is pending. */
	do
		kvm->vm_fd = ioctl(system_fd, KVM_CREATE_VM, 0);
	while (kvm->vm_fd < 0 && errno == EINTR);
	if (kvm->vm_fd < 0)
		return fail_errno(err, "KVM_CREATE_VM failed");

	for (size_t i = 0; i < ARRAY_LEN(needed); i++)
		if (!kvm_capability(kvm, needed[i].capability))
			return fail(err, "this host's KVM lacks %s", needed[i].name);

	for (uint32_t slot = 0; slot < mem->region_count; slot++) {
		struct kvm_userspace_memory_region region = {
			.slot = slot,
			.guest_phys_addr = mem->region[slot].start.raw,
			.memory_size = mem->region[slot].len,
			.userspace_addr = (uintptr_t)mem->region[slot].host,
		};

		if (!kvm_call(kvm->vm_fd, KVM_SET_USER_MEMORY_REGION, &region, err))
			return false;
	}
	return true;
}

bool kvm_add_vcpus(struct kvm *kvm, unsigned count, struct error *err)
{
	while (kvm->vcpu_count < count) {
		int fd = ioctl(kvm->vm_fd, KVM_CREATE_VCPU, kvm->vcpu_count);

		if (fd < 0)
			return fail_errno(err, "KVM_CREATE_VCPU failed");
		kvm->vcpu_fd[kvm->vcpu_count++] = fd;
	}
	return true;
}

struct kvm_run *kvm_map_run(const struct kvm *kvm, unsigned vcpu, struct error *err)
{
	int size = ioctl(kvm->system_fd, KVM_GET_VCPU_MMAP_SIZE, 0);
	void *run = size < 0 ? MAP_FAILED
			     : mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED,
				    kvm->vcpu_fd[vcpu], 0);

	if (run != MAP_FAILED)
		return run;
	fail_errno(err, "cannot map a vCPU");
	return NULL;
}

bool kvm_route_write(const struct kvm *kvm, guest_addr_t addr, int event_fd, struct error *err)
{
	/* With no length to match, KVM on Intel need not even decode the instruction. */
	struct kvm_ioeventfd route = { .addr = addr.raw, .len = 0, .fd = event_fd };

	return kvm_call(kvm->vm_fd, KVM_IOEVENTFD, &route, err);
}

bool kvm_route_irq(const struct kvm *kvm, uint32_t irq, int event_fd, struct error *err)
{
	struct kvm_irqfd route = { .fd = (uint32_t)event_fd, .gsi = irq };

	return kvm_call(kvm->vm_fd, KVM_IRQFD, &route, err);
}
