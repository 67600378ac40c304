/*
 * A VM as its owner describes it to a VMM (vmm_protocol.h), in place of the stock machine.
 *
 * It is a small PC: ACPI tables, an MP table, a PIT, a real-time clock, a serial port and a
 * keyboard controller. Its virtio devices are named both in the ACPI tables and on the command
 * line.
 */
#pragma once

#include "common/util.h"

#define VMM_DEVICES_MAX 16	    /* of all kinds together: each takes a pin of the I/O APIC */
#define VMM_COMMAND_LINE_BYTES 2048 /* Linux's own, with what the VMM adds and a NUL */
#define VMM_SERIAL_BYTES 20

/* Holds `size` tokens, and fills up in `refill_ms`. If either is 0 there is no limit. */
struct vmm_bucket {
	uint64_t size;
	uint64_t one_time_burst; /* spent first, and never refilled */
	uint64_t refill_ms;
};

struct vmm_limit {
	struct vmm_bucket bytes, operations;
};

enum vmm_device_kind {
	/* Each of these comes with one descriptor. */
	VMM_DEVICE_DRIVE, /* a file or a block device, of which whole sectors count */
	VMM_DEVICE_TAP,	  /* IFF_TAP | IFF_NO_PI | IFF_VNET_HDR; the VMM sets the rest */
	VMM_DEVICE_VSOCK, /* a Unix stream socket that does not block, for vmm_dial */

	VMM_DEVICE_ENTROPY,
	VMM_DEVICE_BALLOON,

	VMM_DEVICE_KIND_COUNT,
};

struct vmm_drive {
	uint32_t is_read_only;
	uint32_t has_cache; /* the guest is to flush, and a flush reaches the host's disk */
	char serial[VMM_SERIAL_BYTES]; /* needs no NUL */
};

struct vmm_tap {
	uint8_t mac[6]; /* all zeros: the guest makes one up */
	uint16_t mtu;	/* 0: the guest is told none */
};

struct vmm_balloon {
	uint32_t target_mib;
	uint32_t deflates_on_oom;
	uint32_t reports_free_pages;
	uint32_t statistics_seconds; /* how often the guest is asked; 0 for never */
};

struct vmm_device {
	uint32_t kind;
	union {
		struct vmm_drive drive;
		struct vmm_tap tap;
		uint32_t guest_cid;
		struct vmm_balloon balloon;
	};
	struct vmm_limit limit; /* a drive's, entropy's, or of what a guest sends to a TAP */
	struct vmm_limit receive_limit; /* of what it gets from a TAP */
};

struct vmm_description {
	/* Linux names disks and NICs in this order. There is at most one vsock and one balloon. */
	uint32_t device_count;
	struct vmm_device device[VMM_DEVICES_MAX];

	/* Whole, with any `root=`. The VMM adds `virtio_mmio.device=`s, ahead of a ` -- `. */
	char command_line[VMM_COMMAND_LINE_BYTES];
};

/*
 * The guest asks for a connection to the host. The VMM sends this on its vsock's socket. The owner
 * sends it back by unix_send(), in any order: with a connected Unix stream socket that does not
 * block, or with no descriptor to refuse.
 */
struct vmm_dial {
	uint32_t host_port, guest_port;
};

#define VMM_BALLOON_TAGS 16

struct vmm_balloon_statistics {
	uint32_t target_pages, actual_pages; /* of 4 KiB */
	uint64_t known;			     /* a BIT() for each tag that the guest has told */
	uint64_t value[VMM_BALLOON_TAGS];    /* by VIRTIO_BALLOON_S_* */
};
