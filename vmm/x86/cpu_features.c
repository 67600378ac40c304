#include "vmm/x86/cpu_features.h"

#include <asm/kvm_para.h>
#include <cpuid.h>

#include "vmm/arch.h"

#define ALL UINT32_MAX
#define ANY_SUBLEAF UINT32_MAX

#define ECX1_VMX BIT(5)
#define ECX1_PDCM BIT(15)
#define ECX1_TSC_DEADLINE BIT(24)
#define ECX1_HYPERVISOR BIT(31)
#define EDX1_HTT BIT(28)
#define ECX81_SVM BIT(2)

/* The topology leaf has a subleaf for threads and one for cores. */
#define TOPOLOGY_LEVELS 2

static const struct mask {
	uint32_t function, index;
	uint32_t eax, ebx, ecx, edx;
} hidden[] = {
	/* Nested virtualization: much more of KVM for a guest to attack, and state of its own. */
	{ 0x1, 0, .ecx = ECX1_VMX },
	{ 0x80000001, 0, .ecx = ECX81_SVM },
	{ 0x8000000a, 0, ALL, ALL, ALL, ALL },

	/*
	 * Performance counters, branch records and tracing: side channels, and state of their own.
	 */
	{ 0x1, 0, .ecx = ECX1_PDCM },
	{ 0xa, 0, ALL, ALL, ALL, ALL },
	{ 0x7, 0, .ebx = BIT(25), .edx = BIT(19) },
	{ 0x80000001, 0, .ecx = BIT(23) },
	{ 0x80000022, 0, ALL, ALL, ALL, ALL },

	/* SGX, then shadow stacks and branch tracking: state that is not saved. */
	{ 0x7, 0, .ebx = BIT(2), .ecx = BIT(30) },
	{ 0x12, ANY_SUBLEAF, ALL, ALL, ALL, ALL },
	{ 0x7, 0, .ecx = BIT(7), .edx = BIT(20) },

	/* An invariant TSC, so that Linux keeps time by KVM's clock, which a restore can set. */
	{ 0x80000007, 0, .edx = BIT(8) },

	/* Asynchronous page faults: one that is outstanding in a snapshot would never finish. */
	{ KVM_CPUID_FEATURES, 0,
	  .eax = BIT(KVM_FEATURE_ASYNC_PF) | BIT(KVM_FEATURE_ASYNC_PF_VMEXIT) |
		 BIT(KVM_FEATURE_ASYNC_PF_INT) },

	/* The host's topology, where ours is not put in its place below. */
	{ 0x1f, ANY_SUBLEAF, ALL, ALL, ALL, ALL },
	{ 0x80000026, ANY_SUBLEAF, ALL, ALL, ALL, ALL },
};

static void hide(struct kvm_cpuid_entry2 *leaf)
{
	for (const struct mask *mask = hidden; mask < hidden + ARRAY_LEN(hidden); mask++)
		if (mask->function == leaf->function &&
		    (mask->index == ANY_SUBLEAF || mask->index == leaf->index)) {
			leaf->eax &= ~mask->eax;
			leaf->ebx &= ~mask->ebx;
			leaf->ecx &= ~mask->ecx;
			leaf->edx &= ~mask->edx;
		}
}

static void set_bits(uint32_t *reg, unsigned high, unsigned low, uint32_t value)
{
	uint32_t mask = (uint32_t)(BIT(high + 1) - BIT(low));

	*reg = (*reg & ~mask) | (value << low & mask);
}

/* Fields as in Intel's SDM, volume 2A, "CPUID", and AMD's APM, volume 3, appendix E. */
static void place(struct kvm_cpuid_entry2 *leaf, uint32_t id, uint32_t count)
{
	uint32_t id_bits = count > 1 ? 32 - (uint32_t)__builtin_clz(count - 1) : 0;
	bool last_level_cache = (leaf->eax >> 5 & 7) >= 3;

	switch (leaf->function) {
	case 0x1:
		set_bits(&leaf->ebx, 31, 24, id);
		set_bits(&leaf->ebx, 23, 16, 1U << id_bits);
		leaf->ecx |= ECX1_TSC_DEADLINE | ECX1_HYPERVISOR; /* KVM emulates the timer */
		leaf->edx |= EDX1_HTT;
		break;
	case 0x4:
		set_bits(&leaf->eax, 31, 26, (1U << id_bits) - 1);
		set_bits(&leaf->eax, 25, 14, last_level_cache ? (1U << id_bits) - 1 : 0);
		break;
	case 0xb:
		leaf->flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX;
		leaf->eax = leaf->index == 1 ? id_bits : 0;
		leaf->ebx = leaf->index == 1 ? count : leaf->index == 0;
		leaf->ecx = leaf->index | (leaf->index < TOPOLOGY_LEVELS ? leaf->index + 1 : 0)
						  << 8;
		leaf->edx = id;
		break;
	case 0x80000008:
		set_bits(&leaf->ecx, 15, 12, id_bits);
		set_bits(&leaf->ecx, 7, 0, count - 1);
		break;
	case 0x8000001d:
		set_bits(&leaf->eax, 25, 14, last_level_cache ? count - 1 : 0);
		break;
	case 0x8000001e:
		leaf->eax = leaf->ebx = id;
		leaf->ecx = 0;
		break;
	}
}

/* Since Linux 6.2 KVM offers only subleaf 0 of the topology, and leaves the rest to us. */
static void add_core_level(struct cpu_features *features)
{
	bool has_level[TOPOLOGY_LEVELS] = { false, false };

	for (uint32_t i = 0; i < features->count; i++)
		if (features->leaf[i].function == 0xb && features->leaf[i].index < TOPOLOGY_LEVELS)
			has_level[features->leaf[i].index] = true;
	if (has_level[0] && !has_level[1])
		features->leaf[features->count++] =
			(struct kvm_cpuid_entry2){ .function = 0xb, .index = 1 };
}

bool cpu_features_apply(const struct kvm *kvm, struct error *err)
{
	struct cpu_features features = { .count = CPU_FEATURE_LEAVES_MAX - 1 };

	if (!kvm_call(kvm->system_fd, KVM_GET_SUPPORTED_CPUID, &features, err))
		return false;
	add_core_level(&features);
	for (unsigned id = 0; id < kvm->vcpu_count; id++) {
		for (uint32_t i = 0; i < features.count; i++) {
			hide(&features.leaf[i]);
			place(&features.leaf[i], id, kvm->vcpu_count);
		}
		if (!kvm_call(kvm->vcpu_fd[id], KVM_SET_CPUID2, &features, err))
			return false;
	}
	return true;
}

bool arch_cpu_can_virtualize(void)
{
	unsigned eax, ebx, ecx, edx;

	return (__get_cpuid(0x1, &eax, &ebx, &ecx, &edx) && (ecx & ECX1_VMX)) ||
	       (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) && (ecx & ECX81_SVM));
}
