/* What the files behind vm.h share. */
#pragma once

#include "vmm/arch.h"
#include "vmm/disk.h"
#include "vmm/mem_delta.h"
#include "vmm/pages.h"
#include "vmm/vcpus.h"
#include "vmm/virtio/device.h"
#include "vmm/vm.h"

/* Kinds of vmm_device that only the stock machine has. */
enum {
	DEVICE_IMAGE = VMM_DEVICE_KIND_COUNT,
	DEVICE_SCRATCH,	   /* two descriptors: its base and its top */
	DEVICE_HOST_VSOCK, /* on which the guest cannot dial */
	DEVICE_WIRE,	   /* a NIC for vm_link() */
	DEVICE_KIND_COUNT,
};

/* What a VM is built from. */
struct design {
	enum board_kind board;
	unsigned device_count;
	const struct vmm_device *device;
	int *fds; /* the devices', in their order; each becomes -1 */
};

struct vm {
	struct virtio_host host;
	struct jail_plan jail;
	int system_fd;
	int pagemap_fd;

	struct vm_size size;
	struct guest_mem mem;
	struct page_set extents; /* of the snapshot that it stands on */
	struct mem_delta delta;
	struct kvm kvm;
	enum board_kind board_kind;
	struct board *board;
	struct console *console; /* or NULL */
	struct vcpus *vcpus;
	bool is_running;

	unsigned device_count;
	uint8_t kind[VMM_DEVICES_MAX];
	struct virtio_device *device[VMM_DEVICES_MAX];

	/* The stock machine's. */
	bool is_stock;		     /* it stands on nothing of a tenant's */
	struct page_set working_set; /* until it is thrifty */
	int memory_fd;		     /* its layer, while it has that */
	struct disk_layers layers;
	struct disk *scratch; /* its device's */
};

/*
 * The steps of building, in order. Layers of memory come after the first, or KVM is told of each.
 */
bool vm_add_memory(struct vm *vm, const struct vm_size *size, struct error *err);
bool vm_assemble(struct vm *vm, const struct design *design, struct error *err);
bool vm_load_state(struct vm *vm, struct state *state, struct error *err); /* or arch_boot() */
bool vm_start_vcpus(struct vm *vm, struct error *err);

/* Pauses the VM, and waits until no device has a request in flight. */
void vm_settle(struct vm *vm);

/*
 * Pauses the VM. Save memory after this, since KVM writes to the guest's pages as it gives it up.
 */
bool vm_save_state(struct vm *vm, struct state *state, struct error *err);

/* In vm_devices.c. */

/* How many descriptors a device of this kind takes. */
unsigned vm_device_fds(uint32_t kind);

bool vm_add_devices(struct vm *vm, const struct design *design, struct error *err);

/* The first of its kind, or NULL. */
struct virtio_device *vm_find_device(const struct vm *vm, uint32_t kind);
