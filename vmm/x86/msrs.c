#include "vmm/x86/msrs.h"

#include <asm/kvm_para.h>
#include <sys/ioctl.h>

#include "vmm/kvm.h"

#define MSR_TSC 0x10
#define MSR_MISC_ENABLE 0x1a0
#define MSR_TSC_DEADLINE 0x6e0
#define MSR_MTRR_DEFAULT_TYPE 0x2ff

#define MISC_ENABLE_FAST_STRINGS BIT(0)
#define MTRR_ENABLED_WRITE_BACK (BIT(11) | 6)

/*
 * Named one by one, since KVM's own list has some that cannot be written back and some that act
 * when they are. Those that this CPU lacks are skipped.
 */
static const uint32_t saved[] = {
	0x174,	    /* SYSENTER_CS */
	0x175,	    /* SYSENTER_ESP */
	0x176,	    /* SYSENTER_EIP */
	0xc0000081, /* STAR */
	0xc0000082, /* LSTAR */
	0xc0000083, /* CSTAR */
	0xc0000084, /* SYSCALL_MASK */
	0xc0000102, /* KERNEL_GS_BASE */
	0xc0000103, /* TSC_AUX */
	0x277,	    /* PAT */
	MSR_MTRR_DEFAULT_TYPE,
	MSR_MISC_ENABLE,
	0x140,	    /* MISC_FEATURES_ENABLES */
	0x48,	    /* SPEC_CTRL */
	0xc001011f, /* VIRT_SPEC_CTRL */
	0x122,	    /* TSX_CTRL */
	0xe1,	    /* UMWAIT_CONTROL */
	0x1c4,	    /* XFD */
	0x1c5,	    /* XFD_ERR */
	0xda0,	    /* XSS */
	0xc0010015, /* HWCR */
	MSR_TSC,
	0x3b, /* TSC_ADJUST */
	MSR_KVM_SYSTEM_TIME_NEW,
	MSR_KVM_STEAL_TIME,
	MSR_KVM_PV_EOI_EN,
	MSR_KVM_POLL_CONTROL,
	MSR_TSC_DEADLINE, /* last, since it means nothing until the TSC is set */
};

/* A kvm_msrs with its entries. */
struct msr_list {
	uint32_t count, padding;
	struct kvm_msr_entry entry[ARRAY_LEN(saved)];
};

/* KVM stops at the first register that it refuses. One that was never used need not exist. */
static bool set_all(int vcpu_fd, const struct msr_list *all, struct error *err)
{
	for (uint32_t done = 0; done < all->count; done++) {
		struct msr_list rest = { 0 };

		for (uint32_t i = done; i < all->count; i++)
			rest.entry[rest.count++] = all->entry[i];

		int count = ioctl(vcpu_fd, KVM_SET_MSRS, &rest);

		if (count < 0)
			return fail_errno(err, "KVM_SET_MSRS failed");
		done += (uint32_t)count;
		if (done < all->count && all->entry[done].data != 0)
			return fail(err, "KVM refused to set MSR %#x", all->entry[done].index);
	}
	return true;
}

/*
 * Before Linux 6.7, KVM takes a write to the TSC within a second's worth of the last one as an
 * attempt to match it, and ignores the value. Creating a vCPU writes 0. So the TSC starts far from
 * that, or a clone of a young guest would get the wrong one.
 */
bool msrs_reset(int vcpu_fd, struct error *err)
{
	static const struct msr_list initial = {
		.count = 3,
		.entry = {
			{ .index = MSR_MISC_ENABLE, .data = MISC_ENABLE_FAST_STRINGS },
			{ .index = MSR_MTRR_DEFAULT_TYPE, .data = MTRR_ENABLED_WRITE_BACK },
			{ .index = MSR_TSC, .data = BIT(40) },
		},
	};

	return set_all(vcpu_fd, &initial, err);
}

/*
 * A timer that has fired reads as 0, while some kernels still hold its interrupt where no saved
 * state shows it. The clone would then never hear from its timer again. One interrupt too many is
 * harmless.
 */
static void rearm_timer(struct msr_list *all)
{
	uint64_t tsc = 0;

	for (struct kvm_msr_entry *msr = all->entry; msr < all->entry + all->count; msr++)
		if (msr->index == MSR_TSC)
			tsc = msr->data;
		else if (msr->index == MSR_TSC_DEADLINE && msr->data == 0)
			msr->data = tsc;
}

bool msrs_transfer(int vcpu_fd, struct state *state, struct error *err)
{
	struct msr_list all = { 0 };

	for (size_t i = 0; !state->loading && i < ARRAY_LEN(saved); i++) {
		struct msr_list one = { .count = 1, .entry[0].index = saved[i] };

		if (ioctl(vcpu_fd, KVM_GET_MSRS, &one) == 1)
			all.entry[all.count++] = one.entry[0];
	}
	rearm_timer(&all);
	state_field(state, all.count);
	if (all.count > ARRAY_LEN(all.entry))
		return fail_damaged(err, "it has too many MSRs");
	state_bytes(state, all.entry, all.count * sizeof(*all.entry));
	return !state->loading || set_all(vcpu_fd, &all, err);
}
