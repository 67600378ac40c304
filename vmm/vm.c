/* What every VM has in common. vm_stock.c and vm_described.c each build one from these steps. */
#include <fcntl.h>
#include <string.h>

#include "vmm/jail/jail.h"
#include "vmm/virtio/mmio.h"
#include "vmm/vm_private.h"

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

bool vm_is_described(const struct vm *vm)
{
	return vm->board_kind == BOARD_PC;
}

bool vm_add_memory(struct vm *vm, const struct vm_size *size, struct error *err)
{
	if (size->vcpus < 1 || size->vcpus > VCPUS_MAX || size->memory_mib < MEMORY_MIB_MIN ||
	    size->memory_mib > MEMORY_MIB_MAX)
		return fail(err, "the VM's size is out of range: 1 to %d vCPUs, and %d to %d MiB",
			    VCPUS_MAX, MEMORY_MIB_MIN, MEMORY_MIB_MAX);
	vm->size = *size;
	if (!arch_mem_init(&vm->mem, MiB(size->memory_mib), err))
		return false;
	vm->delta = mem_delta_new(&vm->mem);
	return true;
}

/*
 * The stock machine's other devices work on while it is paused: the daemon connects to a guest that
 * is yet to run.
 */
static void pause_devices(struct vm *vm, bool is_paused)
{
	for (unsigned i = 0; i < vm->device_count; i++)
		if (vm_is_described(vm) || vm->kind[i] == DEVICE_WIRE)
			virtio_pause(vm->device[i], is_paused);
}

bool vm_assemble(struct vm *vm, const struct design *design, struct error *err)
{
	if (!kvm_init(&vm->kvm, vm->system_fd, &vm->mem, err))
		return false;
	vm->board_kind = design->board;
	vm->board = board_new(design->board, &vm->kvm, vm->host.ending, vm->console, err);
	if (!vm->board || !vm_add_devices(vm, design, err))
		return false;
	pause_devices(vm, true);
	return kvm_add_vcpus(&vm->kvm, vm->size.vcpus, err);
}

static void serve_access(void *context, struct kvm_run *run)
{
	struct vm *vm = context;

	for (unsigned i = 0; run->exit_reason == KVM_EXIT_MMIO && i < vm->device_count; i++) {
		uint64_t offset = run->mmio.phys_addr - board_slot(vm->board_kind, i).addr.raw;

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

/* It is the last step, since a thread would inherit the filter of its maker. */
bool vm_start_vcpus(struct vm *vm, struct error *err)
{
	enum jail_thread own = vm_is_described(vm) ? JAIL_DESCRIBED_THREAD : JAIL_DEVICE_THREAD;

	vm->vcpus = vcpus_start(&vm->kvm, vm->host.ending, &vm->jail, serve_access, vm, err);
	return vm->vcpus && jail_filter(&vm->jail, own, err);
}

static bool transfer_shape(const struct vm *vm, struct state *state, struct error *err)
{
	struct vm_size size = vm->size;
	uint32_t device_count = vm->device_count;
	uint8_t kind[VMM_DEVICES_MAX];

	memcpy(kind, vm->kind, sizeof(kind));
	state_field(state, size);
	state_field(state, device_count);
	state_field(state, kind);
	if (size.vcpus != vm->size.vcpus || size.memory_mib != vm->size.memory_mib ||
	    size.disk_mib > vm->size.disk_mib)
		return fail(err, "the snapshot is of a VM of another size");
	return (device_count == vm->device_count && memcmp(kind, vm->kind, sizeof(kind)) == 0) ||
	       fail(err, "the snapshot is of a VM with other devices");
}

/* Devices come last, since one that is loaded may raise an interrupt. */
static bool transfer(struct vm *vm, struct state *state, struct error *err)
{
	if (!transfer_shape(vm, state, err))
		return false;
	if (!board_transfer(vm->board, state, err)) {
		err->kind = state->is_foreign ? ERROR_CONFLICT : err->kind;
		return false;
	}
	for (unsigned i = 0; i < vm->device_count; i++)
		if (!virtio_transfer(vm->device[i], state, err))
			return false;
	return true;
}

bool vm_load_state(struct vm *vm, struct state *state, struct error *err)
{
	return transfer(vm, state, err) && state_end_load(state, err);
}

void vm_settle(struct vm *vm)
{
	vm_pause(vm);
	for (unsigned i = 0; i < vm->device_count; i++)
		virtio_settle(vm->device[i]);
}

bool vm_save_state(struct vm *vm, struct state *state, struct error *err)
{
	vm_settle(vm);
	state_begin_save(state);
	return transfer(vm, state, err);
}

void vm_run(struct vm *vm)
{
	vm->is_running = true;
	pause_devices(vm, false);
	vcpus_resume(vm->vcpus);
}

void vm_pause(struct vm *vm)
{
	vm->is_running = false;
	vcpus_pause(vm->vcpus);
	pause_devices(vm, true);
	if (vm_is_described(vm))
		board_announce_pause(vm->board);
}

void vm_count(const struct vm *vm, struct vmm_counters *counters)
{
	for (unsigned i = 0; i < vm->device_count; i++)
		counters->device[i] = vm->device[i]->traffic;
	if (vm->scratch)
		counters->scratch_bytes = disk_blocks_in_use(vm->scratch) * DISK_BLOCK;
}

void vm_finish(struct vm *vm)
{
	if (vm->console)
		console_flush(vm->console);
}
