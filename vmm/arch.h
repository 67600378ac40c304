/* All that the VMM needs of a CPU's architecture. x86/ provides it. */
#pragma once

#include "vmm/ending.h"
#include "vmm/kvm.h"
#include "vmm/state.h"

#define ARCH_DEVICE_SLOTS 8

/* The place of a virtio device. */
struct device_slot {
	guest_addr_t addr;
	uint32_t irq;
};

struct device_slot arch_device_slot(unsigned index);

/* Maps `len` bytes of RAM around the addresses of devices. */
bool arch_mem_init(struct guest_mem *mem, uint64_t len, struct error *err);

/* Adds the interrupt controller, the console and the like to a VM that has no vCPUs yet. */
struct board *board_new(const struct kvm *kvm, struct ending *ending, struct error *err);

/* Serves an access to anything but a virtio device. Where there is nothing, reads give all ones. */
void board_access(struct board *board, struct kvm_run *run);

/* Saves or loads the board and the vCPUs, which must be paused. */
bool board_transfer(struct board *board, struct state *state, struct error *err);

struct boot_plan {
	int kernel_fd; /* an uncompressed ELF */
	int initramfs_fd;
	unsigned device_count; /* in the first slots */
};

/* Loads Linux, and sets the vCPUs up to start it. */
bool arch_boot(const struct kvm *kvm, const struct guest_mem *mem, const struct boot_plan *plan,
	       struct error *err);

/* Whether the CPU has virtualization in hardware, turned on or not. */
bool arch_cpu_can_virtualize(void);

/* Runs a few instructions that Linux needs in a VM with 1 vCPU, whose RAM is at least 1 MiB. */
bool arch_try_guest(const struct kvm *kvm, const struct guest_mem *mem, struct error *err);
