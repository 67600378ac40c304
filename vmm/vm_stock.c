/* The stock machine: the one that the daemon runs tasks in, and saves and clones. */
#include "vmm/mem_layer.h"
#include "vmm/virtio/net.h"
#include "vmm/virtio/vsock.h"
#include "vmm/vm_private.h"
#include "vmm/working_set.h"

#define RESERVED_CONNECTIONS 12

_Static_assert(VMM_STOCK_DEVICES <= ARCH_DEVICE_SLOTS, "each device has a slot");

static bool add_memory(struct vm *vm, const struct vmm_request *request, struct error *err)
{
	if (request->size.disk_mib < DISK_MIB_MIN || request->size.disk_mib > DISK_MIB_MAX)
		return fail(err, "the VM's size is out of range");
	return vm_add_memory(vm, &request->size, err);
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

static bool assemble(struct vm *vm, const struct disk_rates *rates, int fds[VMM_DISK_FDS],
		     struct error *err)
{
	struct vmm_limit limit = {
		.bytes = { .size = MiB(MIN(rates->mib, UINT32_MAX)), .refill_ms = SECONDS(1) },
		.operations = { .size = rates->requests, .refill_ms = SECONDS(1) },
	};
	struct vmm_device devices[VMM_STOCK_DEVICES] = {
		[VMM_STOCK_IMAGE] = { DEVICE_IMAGE, .limit = limit },
		[VMM_STOCK_SCRATCH] = { DEVICE_SCRATCH, .limit = limit },
		[VMM_STOCK_VSOCK] = { .kind = DEVICE_HOST_VSOCK },
		[VMM_STOCK_BALLOON] = { VMM_DEVICE_BALLOON, .balloon.reports_free_pages = true },
		[VMM_STOCK_NET] = { .kind = DEVICE_WIRE },
	};

	return vm_assemble(vm, &(struct design){ BOARD_BARE, VMM_STOCK_DEVICES, devices, fds },
			   err);
}

bool vm_boot(struct vm *vm, const struct vmm_request *request, int *fds, struct error *err)
{
	struct boot_plan plan = { BOARD_BARE, fds[VMM_FD_KERNEL], fds[VMM_FD_INITRAMFS],
				  .device_count = VMM_STOCK_DEVICES };

	vm->is_stock = request->layer_count == 0;
	if (!add_memory(vm, request, err))
		return false;
	guest_mem_prefer_huge_pages(&vm->mem);
	vm->delta.is_over_zeros = true;
	return open_layers(vm, request, fds + VMM_BOOT_FDS, err) &&
	       assemble(vm, &request->disk_rates, fds, err) &&
	       arch_boot(&vm->kvm, &vm->mem, &plan, err) && vm_start_vcpus(vm, err);
}

static bool bring_back(struct vm *vm, const struct vmm_request *request, struct state *state,
		       int *fds, struct error *err)
{
	vm->memory_fd = take_fd(&fds[VMM_FD_MEMORY]);
	return open_layers(vm, request, fds + VMM_RESTORE_FDS, err) &&
	       assemble(vm, &request->disk_rates, fds, err) && vm_load_state(vm, state, err) &&
	       working_set_map(&vm->working_set, &vm->mem, &vm->kvm, fds[VMM_FD_WORKING_SET],
			       err) &&
	       vm_start_vcpus(vm, err);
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

void vm_be_thrifty(struct vm *vm)
{
	bool was_running = vm->is_running;

	if (vm->working_set.count == 0)
		return;
	vm_settle(vm);
	working_set_give_back(&vm->working_set, &vm->mem, vm->memory_fd, &vm->delta.loaded);
	page_set_release(&vm->working_set);
	close_fd(&vm->memory_fd);
	if (was_running)
		vm_run(vm);
}

bool vm_snapshot(struct vm *vm, const int fds[VMM_SNAPSHOT_FDS], struct error *err)
{
	scoped_state state = { 0 };

	if (!vm->is_stock)
		return fail(err, "a VM that was saved cannot become a stock snapshot");
	return vm_save_state(vm, &state, err) &&
	       state_end_save(&state, fds[VMM_FD_NEW_STATE], err) &&
	       mem_layer_save(&vm->mem, &vm->extents, vm->pagemap_fd, fds[VMM_FD_NEW_MEMORY],
			      err) &&
	       disk_flatten(vm->scratch, fds[VMM_FD_NEW_SCRATCH], err);
}

bool vm_save(struct vm *vm, const struct vmm_request *request, int fds[VMM_SAVE_FDS],
	     uint32_t *layers_kept, struct error *err)
{
	scoped_state state = { 0 };

	vm_pause(vm);
	vm_be_thrifty(vm);
	if (!vm_save_state(vm, &state, err) ||
	    !disk_save(vm->scratch, &request->new_layer_key, fds[VMM_FD_SAVED_LAYER], layers_kept,
		       err))
		return false;
	close_fd(&fds[VMM_FD_SAVED_LAYER]);

	scoped_fd int sock = take_fd(&fds[VMM_FD_SAVED_MEMORY]);

	return request->only_disk || mem_delta_save(&vm->delta, vm->pagemap_fd, &state, sock, err);
}

void vm_connect(struct vm *vm, int fd, uint32_t port, bool for_client)
{
	if (for_client && vsock_room(vm->device[VMM_STOCK_VSOCK]) <= RESERVED_CONNECTIONS)
		close(fd);
	else
		vsock_connect(vm->device[VMM_STOCK_VSOCK], fd, port);
}

bool vm_link(struct vm *vm, int wire, struct error *err)
{
	return net_plug(vm->device[VMM_STOCK_NET], wire, err);
}

bool vm_save_working_set(struct vm *vm, int fd, struct error *err)
{
	return working_set_save(&vm->mem, vm->pagemap_fd, fd, err);
}
