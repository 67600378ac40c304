/*
 * The exit status of `mayfly-vmm --probe`, which runs a tiny guest to learn whether KVM works.
 * It prints one line on standard output: what it found, and how to mend it.
 */
#pragma once

enum kvm_probe {
	KVM_PROBE_WORKS = 0,
	KVM_PROBE_MISSING = 10,	 /* there is no KVM */
	KVM_PROBE_DENIED = 11,	 /* this user lacks permission, and nothing else is amiss */
	KVM_PROBE_UNUSABLE = 12, /* /dev/kvm is there but cannot run Linux */
};
