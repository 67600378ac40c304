/* All that the VMM needs of a CPU's architecture. x86/ provides it. */
#pragma once

#include "vmm/console.h"
#include "vmm/ending.h"
#include "vmm/kvm.h"
#include "vmm/state.h"

#define ARCH_DEVICE_SLOTS 8 /* on a bare board */

enum board_kind {
	BOARD_BARE, /* the least that Mayfly's own kernel needs, told in a device tree */
	BOARD_PC,   /* what any kernel may expect, with slots for VMM_DEVICES_MAX */
};

/* The place of a virtio device. */
struct device_slot {
	guest_addr_t addr;
	uint32_t irq;
};

struct device_slot board_slot(enum board_kind kind, unsigned index);

/* The same on a bare board. */
struct device_slot arch_device_slot(unsigned index);

/* Maps `len` bytes of RAM around the addresses of devices. */
bool arch_mem_init(struct guest_mem *mem, uint64_t len, struct error *err);

/*
 * Adds the interrupt controller, the serial port and the like to a VM that has no vCPUs yet.
 * Without a `console`, the guest's is held to CONSOLE_BYTE_RATE.
 */
struct board *board_new(enum board_kind kind, const struct kvm *kvm, struct ending *ending,
			struct console *console, struct error *err);

/* Serves an access to anything but a virtio device. Where there is nothing, reads give all ones. */
void board_access(struct board *board, struct kvm_run *run);

/* Saves or loads the board and the vCPUs, which must be paused. */
bool board_transfer(struct board *board, struct state *state, struct error *err);

/* The rest of these are for a PC. This tells a guest that was loaded to reseed its generator. */
bool board_announce_clone(struct board *board, const struct guest_mem *mem, struct error *err);

/* Tells the watchdogs of a guest whose vCPUs are paused not to mind the time that passes. */
void board_announce_pause(struct board *board);

bool board_ctrl_alt_del(struct board *board, struct error *err);

struct boot_plan {
	enum board_kind board;
	int kernel_fd;
	int initramfs_fd;	  /* may be an empty file */
	unsigned device_count;	  /* in the first slots */
	const char *command_line; /* of a PC */
};

/* Loads Linux, and sets the vCPUs up to start it. */
bool arch_boot(const struct kvm *kvm, const struct guest_mem *mem, const struct boot_plan *plan,
	       struct error *err);

/* Whether the CPU has virtualization in hardware, turned on or not. */
bool arch_cpu_can_virtualize(void);

/* Runs a few instructions that Linux needs in a VM with 1 vCPU, whose RAM is at least 1 MiB. */
bool arch_try_guest(const struct kvm *kvm, const struct guest_mem *mem, struct error *err);
