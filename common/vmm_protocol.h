/*
 * How the daemon drives a VMM.
 *
 * The VMM inherits a listening Unix socket. Each connection to it carries one operation: a
 * vmm_request with its descriptors, answered by a vmm_reply. The connection that made the VM is
 * its owner's. The VMM exits when that closes, unless the VM is lasting, and sends a vmm_report on
 * it if the VM ends first.
 *
 * Some operations have a body, which follows the request in the same unix_send(). Some have an
 * answer, which follows a reply of VMM_DONE.
 *
 * A lasting VMM is not upgraded with its daemon, so this grows without a new version. No message
 * changes its size, and no number its meaning. A new operation goes at the end; a new field comes
 * out of `spare`, and 0 in it means what was done before. A VMM that gets an operation or a field
 * that it does not know replies VMM_UNKNOWN and goes on. A new version would end every lasting VM.
 */
#pragma once

#include "common/bounds.h"
#include "common/vmm_description.h"

#define VMM_PROTOCOL_VERSION 5
#define VMM_LISTENER_FD 3
#define VMM_MESSAGE_BYTES 400
#define VMM_LAYERS_MAX 12
#define VMM_WORKING_SET_COPIED_MIB 16 /* the most that a clone copies in advance */

enum vmm_op {
	/* One of these comes first, once, and leaves the VM paused. */
	VMM_OP_BOOT,
	VMM_OP_RESTORE, /* a stock snapshot */
	VMM_OP_RESUME,	/* what VMM_OP_SAVE sent, on top of what that VM stood on */

	/* Lets the guest run until `deadline`, or moves that. */
	VMM_OP_RUN,

	/* Has no reply: the connection becomes a stream to the guest's vsock `port`. */
	VMM_OP_CONNECT,

	/* Pauses a VM that was booted or restored, and writes all that VMM_OP_RESTORE needs.
	 * The new scratch disk comes as a copy of the old one's base.
	 */
	VMM_OP_SNAPSHOT,

	/* Writes down the pages that the VM has touched, for other clones to map in advance. */
	VMM_OP_WORKING_SET,

	/* Pauses any VM, and sends a new layer of its disk, then its state and changed memory. */
	VMM_OP_SAVE,

	/* Makes the VM lasting, and this connection its owner's. */
	VMM_OP_ADOPT,

	/* Plugs a wire (guest_net.h) into the NIC, in place of any other. A new VM has none. */
	VMM_OP_LINK,

	/* Answers with vmm_counters, and disturbs nothing. */
	VMM_OP_COUNTERS,

	/* Stops the vCPUs until the next VMM_OP_RUN. */
	VMM_OP_PAUSE,

	/*
	 * In place of the first three, for a VM of the owner's own design. The body is a
	 * vmm_description, and `size.disk_mib` is 0. To load, it must have the size and the devices
	 * of the VM that was dumped; descriptors, limits and the balloon's target may differ.
	 */
	VMM_OP_BOOT_DESCRIBED,
	VMM_OP_LOAD_DESCRIBED,

	/* The rest are only for such a VM, which in turn takes no CONNECT, SNAPSHOT, WORKING_SET,
	   SAVE or LINK. */

	/* Pauses it, and writes all that loading needs, but for the description and the drives. */
	VMM_OP_DUMP,

	/*
	 * Joins a Unix stream socket that does not block to the guest's vsock `port`. If the guest
	 * accepts, the VMM first writes "OK ", the host's port and a newline; if not, it hangs up.
	 */
	VMM_OP_JOIN,

	/*
	 * The body is a vmm_device, from which `device` takes its limits, or a balloon its target
	 * and its interval, which cannot change to or from 0. A bucket that is the same stays as
	 * is.
	 */
	VMM_OP_TUNE,

	/* Gives the drive `device` another file, and tells the guest its size. */
	VMM_OP_SWAP_FILE,

	/* Answers with the vmm_balloon_statistics that the guest last gave. */
	VMM_OP_BALLOON,

	VMM_OP_CTRL_ALT_DEL,

	VMM_OP_COUNT,
};

/* The descriptors of each operation, in order. Those of the disk's layers come last. */
enum vmm_disk_fd {
	VMM_FD_IMAGE,	     /* the read-only root */
	VMM_FD_SCRATCH_BASE, /* what the scratch disk holds at first */
	VMM_FD_SCRATCH_TOP,  /* an empty file for the guest's writes */
	VMM_DISK_FDS,
};

enum vmm_boot_fd { VMM_FD_KERNEL = VMM_DISK_FDS, VMM_FD_INITRAMFS, VMM_BOOT_FDS };

enum vmm_restore_fd {
	VMM_FD_STATE = VMM_DISK_FDS, /* to resume, the saved memory, which holds the state */
	VMM_FD_MEMORY,		     /* to resume a VM that was booted, an empty file */
	VMM_FD_WORKING_SET,	     /* may be an empty file */
	VMM_RESTORE_FDS,
};

enum vmm_snapshot_fd { VMM_FD_NEW_STATE, VMM_FD_NEW_MEMORY, VMM_FD_NEW_SCRATCH, VMM_SNAPSHOT_FDS };

/* Sockets that block. The VMM closes each when it is done with it. */
enum vmm_save_fd { VMM_FD_SAVED_LAYER, VMM_FD_SAVED_MEMORY, VMM_SAVE_FDS };

/* Those of the devices come last, in their order. */
enum vmm_described_fd {
	VMM_FD_CONSOLE, /* a Unix stream socket that does not block; output that it refuses is lost
			 */
	VMM_FD_KERNEL_OR_STATE,	 /* an ELF vmlinux or a bzImage; or what was dumped */
	VMM_FD_INITRD_OR_MEMORY, /* an empty file for no initrd; memory must never change again */
	VMM_DESCRIBED_FDS,
};

/* Empty files, written from offset 0. The owner syncs them. */
enum vmm_dump_fd { VMM_FD_DUMPED_STATE, VMM_FD_DUMPED_MEMORY, VMM_DUMP_FDS };

/* The stock machine's devices. Linux names the disks in this order: vda, vdb. */
enum vmm_stock_device {
	VMM_STOCK_IMAGE,
	VMM_STOCK_SCRATCH,
	VMM_STOCK_VSOCK,
	VMM_STOCK_BALLOON,
	VMM_STOCK_NET,
	VMM_STOCK_DEVICES,
};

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

/* Opens one layer of a disk, and nothing else. */
struct layer_key {
	uint8_t bytes[32];
};

struct vmm_request {
	uint32_t version;
	uint32_t op;

	/* BOOT, RESTORE, RESUME */
	struct disk_rates disk_rates;
	struct vm_size size;
	uint32_t share_memory; /* RESUME: map it rather than copy it */
	uint32_t layer_count;
	struct layer_key layer_key[VMM_LAYERS_MAX]; /* the lowest first */

	/* CONNECT, JOIN */
	uint32_t port;
	uint32_t for_client; /* it may not take one of the last few, which are the daemon's own */

	/* RUN */
	int64_t deadline;
	uint64_t only_stop; /* the vCPUs then, and not end the VM */

	/* SAVE */
	struct layer_key new_layer_key;
	uint64_t only_disk;

	/* TUNE, SWAP_FILE */
	uint64_t device; /* its place in the description */

	uint8_t spare[520];
};

enum vmm_outcome {
	VMM_DONE,
	VMM_FAILED,
	VMM_UNFIT,   /* RESUME, LOAD_DESCRIBED: on this host, or with this VMM, it never will */
	VMM_UNKNOWN, /* this VMM is older than the request */
};

struct vmm_reply {
	uint32_t outcome;
	char message[VMM_MESSAGE_BYTES];
	uint32_t layers_kept; /* SAVE: the new layer stands on this many, and replaces the rest */
	uint8_t spare[104];
};

/* For a disk, the guest's reads and writes. For a NIC, the frames that it got and sent. */
struct vmm_traffic {
	uint64_t in_count, in_bytes;
	uint64_t out_count, out_bytes;
};

/* Since this VMM started. */
struct vmm_counters {
	struct vmm_traffic device[VMM_DEVICES_MAX]; /* by vmm_stock_device, or as described */
	uint64_t scratch_bytes; /* written and not discarded, in the layers and on top of them */
	uint8_t spare[500];
	uint32_t console_len;
	char console[CONSOLE_TAIL_BYTES];
};

enum vmm_end {
	VMM_END_DEADLINE,
	VMM_END_GUEST,	  /* a panic, a reboot, a broken driver */
	VMM_END_HOST,	  /* KVM or a disk failed */
	VMM_END_SHUTDOWN, /* a described VM's guest asked for a reboot or a power-off */
};

struct vmm_report {
	uint32_t end;
	char message[VMM_MESSAGE_BYTES];
	uint8_t spare[104];
	uint32_t console_len;
	char console[CONSOLE_TAIL_BYTES];
};

_Static_assert(sizeof(struct vmm_request) == 1024 && sizeof(struct vmm_reply) == 512 &&
		       sizeof(struct vmm_counters) == 5120 && sizeof(struct vmm_report) == 4608,
	       "a lasting VMM of an earlier release knows these sizes");
