/* A VM that its owner has described (common/vmm_description.h). */
#include <string.h>

#include "vmm/mem_layer.h"
#include "vmm/virtio/balloon.h"
#include "vmm/virtio/blk.h"
#include "vmm/virtio/vsock.h"
#include "vmm/vm_private.h"

_Static_assert(VMM_DESCRIBED_FDS + VMM_DEVICES_MAX <= UNIX_FDS_MAX, "one request takes them all");

static bool check(const struct vmm_description *description, size_t fd_count, struct error *err)
{
	unsigned count[VMM_DEVICE_KIND_COUNT] = { 0 };
	size_t fds_wanted = VMM_DESCRIBED_FDS;

	if (description->device_count > VMM_DEVICES_MAX)
		return fail(err, "a VM has at most %d devices", VMM_DEVICES_MAX);
	for (unsigned i = 0; i < description->device_count; i++) {
		const struct vmm_device *device = &description->device[i];

		if (device->kind >= VMM_DEVICE_KIND_COUNT)
			return fail(err, "this VMM knows no device of kind %u", device->kind);
		if (device->kind == VMM_DEVICE_VSOCK &&
		    (device->guest_cid <= VSOCK_HOST_CID || device->guest_cid == UINT32_MAX))
			return fail(err, "a guest's CID is from 3 to %u", UINT32_MAX - 1);
		count[device->kind]++;
		fds_wanted += vm_device_fds(device->kind);
	}
	if (count[VMM_DEVICE_VSOCK] > 1 || count[VMM_DEVICE_BALLOON] > 1)
		return fail(err, "a VM has at most one vsock and one balloon");
	return (fd_count == fds_wanted &&
		memchr(description->command_line, '\0', VMM_COMMAND_LINE_BYTES)) ||
	       fail(err, "a VM's description is malformed");
}

static bool assemble(struct vm *vm, const struct vmm_description *description, int *fds,
		     struct error *err)
{
	struct design design = { BOARD_PC, description->device_count, description->device,
				 fds + VMM_DESCRIBED_FDS };

	vm->console = console_new(vm->host.loop, take_fd(&fds[VMM_FD_CONSOLE]), err);
	return vm->console && vm_assemble(vm, &design, err);
}

bool vm_boot_described(struct vm *vm, const struct vm_size *size,
		       const struct vmm_description *description, struct unix_fds *fds,
		       struct error *err)
{
	if (!check(description, fds->count, err) || !vm_add_memory(vm, size, err) ||
	    !assemble(vm, description, fds->fd, err))
		return false;

	struct boot_plan plan = { BOARD_PC, fds->fd[VMM_FD_KERNEL_OR_STATE],
				  fds->fd[VMM_FD_INITRD_OR_MEMORY], vm->device_count,
				  description->command_line };

	/* The host would make huge pages whole again, where a balloon had taken part of them. */
	if (!vm_find_device(vm, VMM_DEVICE_BALLOON))
		guest_mem_prefer_huge_pages(&vm->mem);
	return arch_boot(&vm->kvm, &vm->mem, &plan, err) && vm_start_vcpus(vm, err);
}

/* The guest hears of it, if the balloon's target is not the one that was saved. */
static bool tune_all(struct vm *vm, const struct vmm_description *description, struct error *err)
{
	for (unsigned i = 0; i < vm->device_count; i++)
		if (!vm_tune(vm, i, &description->device[i], err))
			return false;
	return true;
}

bool vm_load_described(struct vm *vm, const struct vm_size *size,
		       const struct vmm_description *description, struct unix_fds *fds,
		       struct error *err)
{
	scoped_state state = { .is_foreign = true };

	if (!check(description, fds->count, err))
		return false;
	lseek(fds->fd[VMM_FD_KERNEL_OR_STATE], 0, SEEK_SET);
	return state_begin_load(&state, fds->fd[VMM_FD_KERNEL_OR_STATE], err) &&
	       vm_add_memory(vm, size, err) &&
	       mem_layer_map(&vm->mem, fds->fd[VMM_FD_INITRD_OR_MEMORY], &vm->extents, err) &&
	       assemble(vm, description, fds->fd, err) && vm_load_state(vm, &state, err) &&
	       tune_all(vm, description, err) && board_announce_clone(vm->board, &vm->mem, err) &&
	       vm_start_vcpus(vm, err);
}

bool vm_dump(struct vm *vm, const int fds[VMM_DUMP_FDS], struct error *err)
{
	scoped_state state = { 0 };

	return vm_save_state(vm, &state, err) &&
	       state_end_save(&state, fds[VMM_FD_DUMPED_STATE], err) &&
	       mem_layer_save(&vm->mem, &vm->extents, vm->pagemap_fd, fds[VMM_FD_DUMPED_MEMORY],
			      err);
}

bool vm_join(struct vm *vm, int *fd, uint32_t port, struct error *err)
{
	struct virtio_device *vsock = vm_find_device(vm, VMM_DEVICE_VSOCK);

	if (!vsock)
		return fail(err, "the VM has no vsock");
	vsock_join(vsock, take_fd(fd), port);
	return true;
}

static bool check_kind(const struct vm *vm, uint64_t index, uint32_t kind, struct error *err)
{
	return (index < vm->device_count && vm->kind[index] == kind) ||
	       fail(err, "the VM has no such device");
}

bool vm_tune(struct vm *vm, uint64_t index, const struct vmm_device *wanted, struct error *err)
{
	if (!check_kind(vm, index, wanted->kind, err))
		return false;
	if (wanted->kind == VMM_DEVICE_BALLOON)
		return balloon_tune(vm->device[index], &wanted->balloon, err);
	return virtio_limit(vm->device[index], wanted, err);
}

bool vm_swap_file(struct vm *vm, uint64_t index, int *fd, struct error *err)
{
	return check_kind(vm, index, VMM_DEVICE_DRIVE, err) &&
	       blk_swap_file(vm->device[index], take_fd(fd), err);
}

bool vm_ask_balloon(struct vm *vm, struct vmm_balloon_statistics *statistics, struct error *err)
{
	struct virtio_device *balloon = vm_find_device(vm, VMM_DEVICE_BALLOON);

	if (!balloon)
		return fail(err, "the VM has no balloon");
	*statistics = balloon_statistics(balloon);
	return true;
}

bool vm_ctrl_alt_del(struct vm *vm, struct error *err)
{
	return board_ctrl_alt_del(vm->board, err);
}
