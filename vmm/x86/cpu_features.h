/* What a guest's CPUID says: the host's CPU, less what a snapshot cannot carry. */
#pragma once

#include "vmm/kvm.h"

#define CPU_FEATURE_LEAVES_MAX 256

/* A kvm_cpuid2 with its entries. */
struct cpu_features {
	uint32_t count, padding;
	struct kvm_cpuid_entry2 leaf[CPU_FEATURE_LEAVES_MAX];
};

/* Gives each vCPU its CPUID: one socket, with a core for each. Comes before any other state. */
bool cpu_features_apply(const struct kvm *kvm, struct error *err);
