/*
 * How the daemon drives a VMM.
 *
 * The VMM inherits a listening Unix socket. Each connection to it carries one operation: a
 * vmm_request with its descriptors, answered by a vmm_reply. The connection that made the VM is
 * its owner's. The VMM exits when that closes, and sends a vmm_report on it if the VM ends first.
 */
#pragma once

#include "common/bounds.h"

#define VMM_PROTOCOL_VERSION 2
#define VMM_LISTENER_FD 3
#define VMM_MESSAGE_BYTES 400

enum vmm_op {
	/* Either comes first, once, and leaves the VM paused. */
	VMM_OP_BOOT,
	VMM_OP_RESTORE,

	/* Lets the guest run until `deadline`, or moves that. */
	VMM_OP_RUN,

	/* Has no reply: the connection becomes a stream to the guest's vsock `port`. */
	VMM_OP_CONNECT,

	/* Pauses a VM that was booted, and writes all that VMM_OP_RESTORE needs. */
	VMM_OP_SNAPSHOT,

	/* Writes down the pages that the VM has touched, for other clones to map in advance. */
	VMM_OP_WORKING_SET,

	VMM_OP_COUNT,
};

/* The descriptors of each operation, in order. */
enum vmm_disk_fd {
	VMM_FD_IMAGE,	     /* the read-only root */
	VMM_FD_SCRATCH_BASE, /* what the scratch disk holds at first */
	VMM_FD_SCRATCH_TOP,  /* an empty file for the guest's writes */
	VMM_DISK_FDS,
};

enum vmm_boot_fd { VMM_FD_KERNEL = VMM_DISK_FDS, VMM_FD_INITRAMFS, VMM_BOOT_FDS };

enum vmm_restore_fd {
	VMM_FD_STATE = VMM_DISK_FDS,
	VMM_FD_MEMORY,
	VMM_FD_WORKING_SET, /* may be an empty file */
	VMM_RESTORE_FDS,
};

enum vmm_snapshot_fd { VMM_FD_NEW_STATE, VMM_FD_NEW_MEMORY, VMM_FD_NEW_SCRATCH, VMM_SNAPSHOT_FDS };

/* A VM's size. A clone's vCPUs and memory are its snapshot's; its disk may be larger. */
struct vm_size {
	uint32_t vcpus;
	uint32_t memory_mib;
	uint32_t disk_mib;
};

/* What each of a VM's disks may do in a second; 0 for no limit. */
struct disk_rates {
	uint64_t mib;
	uint64_t requests;
};

struct vmm_request {
	uint32_t version;
	uint32_t op;
	struct vm_size size;	      /* BOOT, RESTORE */
	uint32_t port;		      /* CONNECT */
	struct disk_rates disk_rates; /* BOOT, RESTORE */
	int64_t deadline;	      /* RUN */
};

struct vmm_reply {
	uint32_t failed;
	char message[VMM_MESSAGE_BYTES];
};

enum vmm_end {
	VMM_END_DEADLINE,
	VMM_END_GUEST, /* a panic, a reboot, a broken driver */
	VMM_END_HOST,  /* KVM or a disk failed */
};

struct vmm_report {
	uint32_t end;
	char message[VMM_MESSAGE_BYTES];
	uint32_t console_len;
	char console[CONSOLE_TAIL_BYTES];
};
