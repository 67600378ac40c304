/* Runs trial_guest.S. */
#include "vmm/arch.h"
#include "vmm/x86/long_mode.h"

#define TRIAL_ADDR GUEST_ADDR(0x1000)
#define TRIAL_PORT 0xf4
#define TRIAL_ANSWER 42

extern const uint8_t trial_guest_start[], trial_guest_end[];

bool arch_try_guest(const struct kvm *kvm, const struct guest_mem *mem, struct error *err)
{
	const struct kvm_run *run = kvm_map_run(kvm, 0, err);

	guest_mem_write(mem, TRIAL_ADDR, trial_guest_start,
			(uintptr_t)trial_guest_end - (uintptr_t)trial_guest_start);
	if (!run || !long_mode_enter(kvm, mem, TRIAL_ADDR, GUEST_ADDR(0), err) ||
	    !kvm_call(kvm->vcpu_fd[0], KVM_RUN, 0, err))
		return false;
	if (run->exit_reason != KVM_EXIT_IO || run->io.port != TRIAL_PORT)
		return fail(err, "a tiny guest stopped with KVM's exit %u", run->exit_reason);
	return ((const uint8_t *)run)[run->io.data_offset] == TRIAL_ANSWER ||
	       fail(err, "a tiny guest got a wrong result");
}
