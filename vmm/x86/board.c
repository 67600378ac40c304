/*
 * As little of a PC as Linux needs: KVM's interrupt controllers, a console, and ways to say stop.
 */
#include <string.h>
#include <sys/eventfd.h>

#include "vmm/arch.h"
#include "vmm/virtio/mmio.h"
#include "vmm/x86/cpu_state.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/serial.h"

#define KEYBOARD_RESETS_CPU 0xfe

/* include/uapi/misc/pvpanic.h */
#define PVPANIC_PANICKED BIT(0)
#define PVPANIC_SHUTDOWN BIT(2)

struct board {
	const struct kvm *kvm;
	struct ending *ending;
	struct serial serial;
};

struct device_slot arch_device_slot(unsigned index)
{
	return (struct device_slot){ GUEST_ADDR(VIRTIO_ADDR + index * VIRTIO_MMIO_BYTES),
				     VIRTIO_FIRST_IRQ + index };
}

bool arch_mem_init(struct guest_mem *mem, uint64_t len, struct error *err)
{
	return guest_mem_init(mem, len, GUEST_ADDR(DEVICE_HOLE_START), GUEST_ADDR(DEVICE_HOLE_END),
			      err);
}

/* On AMD a guest gets performance counters whatever its CPUID says. Linux 5.18 can refuse them. */
static bool withhold_counters(const struct kvm *kvm, struct error *err)
{
	struct kvm_enable_cap none = { .cap = KVM_CAP_PMU_CAPABILITY,
				       .args = { KVM_PMU_CAP_DISABLE } };

	return !(kvm_capability(kvm, KVM_CAP_PMU_CAPABILITY) & KVM_PMU_CAP_DISABLE) ||
	       kvm_call(kvm->vm_fd, KVM_ENABLE_CAP, &none, err);
}

struct board *board_new(const struct kvm *kvm, struct ending *ending, struct error *err)
{
	scoped_fd int irq_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (!withhold_counters(kvm, err) ||
	    !kvm_call(kvm->vm_fd, KVM_SET_TSS_ADDR, KVM_TSS_ADDR, err) ||
	    !kvm_call(kvm->vm_fd, KVM_CREATE_IRQCHIP, 0, err) ||
	    !kvm_route_irq(kvm, SERIAL_IRQ, irq_fd, err))
		return NULL;

	struct board *board = NEW(struct board);

	*board = (struct board){
		.kvm = kvm,
		.ending = ending,
		.serial = { PTHREAD_MUTEX_INITIALIZER, ending, .irq_fd = take_fd(&irq_fd),
			    .rate = bucket_full(CONSOLE_BYTE_RATE, CONSOLE_BURST_BYTES) },
	};
	return board;
}

static void access_port(struct board *board, unsigned port, bool writing, uint8_t *byte)
{
	unsigned in_serial = port - SERIAL_PORT;

	if (in_serial < SERIAL_PORTS && writing)
		serial_write(&board->serial, in_serial, *byte);
	else if (in_serial < SERIAL_PORTS)
		*byte = serial_read(&board->serial, in_serial);
	else if (port == KEYBOARD_PORT && !writing)
		*byte = 0; /* ready for a command */
	else if (port == KEYBOARD_PORT && *byte == KEYBOARD_RESETS_CPU)
		ending_declare(board->ending, VMM_END_GUEST, "the guest rebooted");
}

static void access_pvpanic(struct board *board, bool writing, uint8_t *byte)
{
	if (!writing)
		*byte = PVPANIC_PANICKED | PVPANIC_SHUTDOWN;
	else if (*byte & PVPANIC_PANICKED)
		ending_declare(board->ending, VMM_END_GUEST, "the guest's kernel panicked");
	else if (*byte & PVPANIC_SHUTDOWN)
		ending_declare(board->ending, VMM_END_GUEST, "the guest powered off");
}

void board_access(struct board *board, struct kvm_run *run)
{
	if (run->exit_reason == KVM_EXIT_MMIO) {
		if (!run->mmio.is_write)
			memset(run->mmio.data, 0xff, sizeof(run->mmio.data));
		if (run->mmio.phys_addr == PVPANIC_ADDR)
			access_pvpanic(board, run->mmio.is_write, run->mmio.data);
		return;
	}

	uint8_t *data = (uint8_t *)run + run->io.data_offset;
	bool writing = run->io.direction == KVM_EXIT_IO_OUT;

	if (!writing)
		memset(data, 0xff, (size_t)run->io.count * run->io.size);
	for (size_t i = 0; i < run->io.count; i++)
		access_port(board, run->io.port, writing, data + i * run->io.size);
}

static bool transfer_irqchip(int vm_fd, uint32_t id, struct state *state, struct error *err)
{
	struct kvm_irqchip chip = { .chip_id = id };

	if (!state->loading && !kvm_call(vm_fd, KVM_GET_IRQCHIP, &chip, err))
		return false;
	state_field(state, chip.chip);
	return !state->loading || kvm_call(vm_fd, KVM_SET_IRQCHIP, &chip, err);
}

/* The clock goes on from where it stopped. The agent sets the time of day. */
static bool transfer_clock(int vm_fd, struct state *state, struct error *err)
{
	struct kvm_clock_data clock = { 0 };

	if (!state->loading && !kvm_call(vm_fd, KVM_GET_CLOCK, &clock, err))
		return false;
	state_field(state, clock.clock);
	return !state->loading || kvm_call(vm_fd, KVM_SET_CLOCK, &clock, err);
}

/*
 * The I/O APIC comes after the vCPUs. Loading it delivers what it had pending, and loading a local
 * APIC afterwards would lose that.
 */
bool board_transfer(struct board *board, struct state *state, struct error *err)
{
	const struct kvm *kvm = board->kvm;

	for (unsigned i = 0; i < kvm->vcpu_count; i++)
		if (!cpu_state_transfer(kvm, i, state, err))
			return false;
	for (uint32_t id = 0; id < KVM_NR_IRQCHIPS; id++)
		if (!transfer_irqchip(kvm->vm_fd, id, state, err))
			return false;
	state_field(state, board->serial.registers);
	return transfer_clock(kvm->vm_fd, state, err);
}
