#include "vmm/vm.h"

#include <fcntl.h>
#include <linux/virtio_mmio.h>

#include "vmm/arch.h"
#include "vmm/jail/jail.h"
#include "vmm/mem_layer.h"
#include "vmm/vcpus.h"
#include "vmm/virtio/balloon.h"
#include "vmm/virtio/blk.h"
#include "vmm/virtio/mmio.h"
#include "vmm/virtio/net.h"
#include "vmm/virtio/vsock.h"
#include "vmm/working_set.h"

/* Linux names the disks in this order: vda, vdb. */
enum { DEVICE_IMAGE, DEVICE_SCRATCH, DEVICE_VSOCK, DEVICE_BALLOON, DEVICE_NET, DEVICE_COUNT };

_Static_assert(DEVICE_COUNT <= ARCH_DEVICE_SLOTS, "each device has a slot");

struct vm {
	struct virtio_host host;
	struct jail_plan jail;
	int system_fd;
	int pagemap_fd;

	struct vm_size size;
	struct disk_rates disk_rates;
	bool is_stock; /* it stands on nothing of a tenant's */
	struct guest_mem mem;
	struct page_set extents; /* of its stock snapshot */
	struct mem_delta delta;
	struct disk_layers layers;
	struct kvm kvm;
	struct board *board;
	struct disk *scratch; /* its device's */
	struct virtio_device *device[DEVICE_COUNT];
	struct vcpus *vcpus;
};

static bool open_file(int *fd, const char *path, int flags, struct error *err)
{
	*fd = open(path, flags | O_CLOEXEC);
	return *fd >= 0 || fail_errno(err, "cannot open %s", path);
}

struct vm *vm_new(struct loop *loop, struct ending *ending, const struct jail_plan *jail,
		  struct error *err)
{
	scoped_heap struct vm *vm = NEW(struct vm);

	vm->host = (struct virtio_host){ &vm->mem, loop, ending };
	vm->jail = *jail;
	if (!jail_prepare(err) ||
	    !open_file(&vm->pagemap_fd, "/proc/self/pagemap", O_RDONLY, err) ||
	    !open_file(&vm->system_fd, KVM_DEVICE, O_RDWR, err) || !jail_enter(jail, err))
		return NULL;
	return take(vm);
}

static void serve_access(void *context, struct kvm_run *run)
{
	struct vm *vm = context;

	for (unsigned i = 0; run->exit_reason == KVM_EXIT_MMIO && i < DEVICE_COUNT; i++) {
		uint64_t offset = run->mmio.phys_addr - arch_device_slot(i).addr.raw;

		if (offset >= VIRTIO_MMIO_BYTES)
			continue;
		if (run->mmio.is_write)
			virtio_mmio_write(vm->device[i], offset, run->mmio.data, run->mmio.len);
		else
			virtio_mmio_read(vm->device[i], offset, run->mmio.data, run->mmio.len);
		return;
	}
	board_access(vm->board, run);
}

static bool plug(struct vm *vm, unsigned index, struct virtio_device *device, struct error *err)
{
	struct device_slot slot = arch_device_slot(index);
	guest_addr_t doorbell = GUEST_ADDR(slot.addr.raw + VIRTIO_MMIO_QUEUE_NOTIFY);

	vm->device[index] = device;
	return device && kvm_route_write(&vm->kvm, doorbell, device->kick.fd, err) &&
	       kvm_route_irq(&vm->kvm, slot.irq, device->irq_fd, err);
}

static bool plug_disk(struct vm *vm, unsigned index, struct disk *disk, struct error *err)
{
	return plug(vm, index, blk_new(&vm->host, disk, err), err) &&
	       blk_limit(vm->device[index], &vm->disk_rates, err);
}

static bool add_devices(struct vm *vm, int fds[VMM_DISK_FDS], struct error *err)
{
	struct disk *image = disk_new_read_only(vm->host.loop, take_fd(&fds[VMM_FD_IMAGE]), err);

	if (!image)
		return false;
	vm->scratch = disk_new(vm->host.loop, take_fd(&fds[VMM_FD_SCRATCH_BASE]), &vm->layers,
			       take_fd(&fds[VMM_FD_SCRATCH_TOP]), MiB(vm->size.disk_mib), err);
	return vm->scratch && plug_disk(vm, DEVICE_IMAGE, image, err) &&
	       plug_disk(vm, DEVICE_SCRATCH, vm->scratch, err) &&
	       plug(vm, DEVICE_VSOCK, vsock_new(&vm->host, err), err) &&
	       plug(vm, DEVICE_BALLOON, balloon_new(&vm->host, &vm->delta, err), err) &&
	       plug(vm, DEVICE_NET, net_new(&vm->host, err), err);
}

static bool add_memory(struct vm *vm, const struct vmm_request *request, struct error *err)
{
	const struct vm_size *size = &request->size;

	if (size->vcpus < 1 || size->vcpus > VCPUS_MAX || size->memory_mib < MEMORY_MIB_MIN ||
	    size->memory_mib > MEMORY_MIB_MAX || size->disk_mib < DISK_MIB_MIN ||
	    size->disk_mib > DISK_MIB_MAX)
		return fail(err, "the VM's size is out of range");
	vm->size = *size;
	vm->disk_rates = request->disk_rates;
	if (!arch_mem_init(&vm->mem, MiB(size->memory_mib), err))
		return false;
	vm->delta = mem_delta_new(&vm->mem);
	return true;
}

static bool open_layers(struct vm *vm, const struct vmm_request *request, int *fds,
			struct error *err)
{
	for (unsigned i = 0; i < request->layer_count; i++, vm->layers.count++) {
		vm->layers.layer[i] = disk_layer_open(take_fd(&fds[i]), &request->layer_key[i],
						      MiB(vm->size.disk_mib) / DISK_BLOCK, err);
		if (!vm->layers.layer[i])
			return false;
	}
	return true;
}

static bool assemble(struct vm *vm, int fds[VMM_DISK_FDS], struct error *err)
{
	if (!kvm_init(&vm->kvm, vm->system_fd, &vm->mem, err))
		return false;
	vm->board = board_new(&vm->kvm, vm->host.ending, err);
	return vm->board && add_devices(vm, fds, err) &&
	       kvm_add_vcpus(&vm->kvm, vm->size.vcpus, err);
}

/* The last step of building a VM, since a thread would inherit the filter of its maker. */
static bool start_vcpus(struct vm *vm, struct error *err)
{
	vm->vcpus = vcpus_start(&vm->kvm, vm->host.ending, &vm->jail, serve_access, vm, err);
	return vm->vcpus && jail_filter(&vm->jail, JAIL_DEVICE_THREAD, err);
}

bool vm_boot(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err)
{
	struct boot_plan plan = { fds[VMM_FD_KERNEL], fds[VMM_FD_INITRAMFS], DEVICE_COUNT };

	vm->is_stock = request->layer_count == 0;
	if (!add_memory(vm, request, err))
		return false;
	guest_mem_prefer_huge_pages(&vm->mem);
	vm->delta.is_over_zeros = true;
	return open_layers(vm, request, fds + VMM_BOOT_FDS, err) && assemble(vm, fds, err) &&
	       arch_boot(&vm->kvm, &vm->mem, &plan, err) && start_vcpus(vm, err);
}

/* Devices come last, since one that is loaded may raise an interrupt. */
static bool transfer(struct vm *vm, struct state *state, struct error *err)
{
	struct vm_size saved = vm->size;

	state_field(state, saved);
	if (saved.vcpus != vm->size.vcpus || saved.memory_mib != vm->size.memory_mib ||
	    saved.disk_mib > vm->size.disk_mib)
		return fail(err, "the snapshot is of a VM of another size");
	if (!board_transfer(vm->board, state, err)) {
		err->kind = state->is_foreign ? ERROR_CONFLICT : err->kind;
		return false;
	}
	for (unsigned i = 0; i < DEVICE_COUNT; i++)
		if (!virtio_transfer(vm->device[i], state, err))
			return false;
	return true;
}

/* Memory is mapped before this, or KVM would be told of each mapping. */
static bool bring_back(struct vm *vm, const struct vmm_request *request, struct state *state,
		       int *fds, struct error *err)
{
	return open_layers(vm, request, fds + VMM_RESTORE_FDS, err) && assemble(vm, fds, err) &&
	       transfer(vm, state, err) && state_end_load(state, err) &&
	       working_set_map(&vm->mem, &vm->kvm, fds[VMM_FD_WORKING_SET], err) &&
	       start_vcpus(vm, err);
}

bool vm_restore(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err)
{
	scoped_state state = { 0 };

	vm->is_stock = request->layer_count == 0;
	return state_begin_load(&state, fds[VMM_FD_STATE], err) && add_memory(vm, request, err) &&
	       mem_layer_map(&vm->mem, fds[VMM_FD_MEMORY], &vm->extents, err) &&
	       bring_back(vm, request, &state, fds, err);
}

bool vm_resume(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err)
{
	scoped_state state = { .is_foreign = true };
	bool was_booted = lseek(fds[VMM_FD_MEMORY], 0, SEEK_END) == 0;

	return add_memory(vm, request, err) &&
	       (was_booted || mem_layer_map(&vm->mem, fds[VMM_FD_MEMORY], &vm->extents, err)) &&
	       mem_delta_load(&vm->delta, fds[VMM_FD_STATE], request->share_memory, &state, err) &&
	       bring_back(vm, request, &state, fds, err);
}

/* Memory must be saved after this, since KVM writes to the guest's pages as it gives that up. */
static bool save_state(struct vm *vm, struct state *state, struct error *err)
{
	vm_pause(vm);
	for (unsigned i = 0; i < DEVICE_COUNT; i++)
		virtio_settle(vm->device[i]);
	state_begin_save(state);
	return transfer(vm, state, err);
}

bool vm_snapshot(struct vm *vm, const int fds[VMM_SNAPSHOT_FDS], struct error *err)
{
	scoped_state state = { 0 };

	if (!vm->is_stock)
		return fail(err, "a VM that was saved cannot become a stock snapshot");
	return save_state(vm, &state, err) && state_end_save(&state, fds[VMM_FD_NEW_STATE], err) &&
	       mem_layer_save(&vm->mem, &vm->extents, vm->pagemap_fd, fds[VMM_FD_NEW_MEMORY],
			      err) &&
	       disk_flatten(vm->scratch, fds[VMM_FD_NEW_SCRATCH], err);
}

bool vm_save(struct vm *vm, const struct vmm_request *request, int fds[VMM_SAVE_FDS],
	     uint32_t *layers_kept, struct error *err)
{
	scoped_state state = { 0 };

	if (!save_state(vm, &state, err) || !disk_save(vm->scratch, &request->new_layer_key,
						       fds[VMM_FD_SAVED_LAYER], layers_kept, err))
		return false;
	close_fd(&fds[VMM_FD_SAVED_LAYER]);

	scoped_fd int sock = take_fd(&fds[VMM_FD_SAVED_MEMORY]);

	return request->only_disk || mem_delta_save(&vm->delta, vm->pagemap_fd, &state, sock, err);
}

void vm_run(struct vm *vm)
{
	net_pause(vm->device[DEVICE_NET], false);
	vcpus_resume(vm->vcpus);
}

void vm_pause(struct vm *vm)
{
	vcpus_pause(vm->vcpus);
	net_pause(vm->device[DEVICE_NET], true);
}

#define RESERVED_CONNECTIONS 12

void vm_connect(struct vm *vm, int fd, uint32_t port, bool for_client)
{
	if (for_client && vsock_room(vm->device[DEVICE_VSOCK]) <= RESERVED_CONNECTIONS)
		close(fd);
	else
		vsock_connect(vm->device[DEVICE_VSOCK], fd, port);
}

bool vm_link(struct vm *vm, int wire, struct error *err)
{
	return net_plug(vm->device[DEVICE_NET], wire, err);
}

void vm_count(const struct vm *vm, struct vmm_counters *counters)
{
	for (unsigned i = 0; i < DEVICE_COUNT; i++)
		counters->device[i] = vm->device[i]->traffic;
	counters->scratch_bytes = disk_blocks_in_use(vm->scratch) * DISK_BLOCK;
}

bool vm_save_working_set(struct vm *vm, int fd, struct error *err)
{
	return working_set_save(&vm->mem, vm->pagemap_fd, fd, err);
}
