/*
 * A bare board is as little of a PC as Linux needs: KVM's interrupt controllers, a console, and
 * ways to say stop. A whole one adds the PIT, a keyboard, a real-time clock and ACPI's power-off.
 */
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "vmm/arch.h"
#include "vmm/virtio/mmio.h"
#include "vmm/x86/cpu_state.h"
#include "vmm/x86/keyboard.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/rtc.h"
#include "vmm/x86/serial.h"

/* include/uapi/misc/pvpanic.h */
#define PVPANIC_PANICKED BIT(0)
#define PVPANIC_SHUTDOWN BIT(2)

/* ACPI 6.5, section 4.8.3.7 */
#define SLEEP_NOW(type) (BIT(5) | (type) << 2)

#define GENERATION_BYTES 16

struct board {
	enum board_kind kind;
	const struct kvm *kvm;
	struct ending *ending;
	struct serial serial;
	struct keyboard keyboard;
	_Atomic uint8_t rtc_index;
};

/* A PC's first devices take what is free of the PIC's pins, for a kernel that is told `noapic`. */
struct device_slot board_slot(enum board_kind kind, unsigned index)
{
	static const uint8_t pc_irq[VMM_DEVICES_MAX] = { 5,  6,	 7,  9,	 10, 11, 14, 15,
							 16, 17, 18, 19, 20, 21, 22, 23 };

	return (struct device_slot){ GUEST_ADDR(VIRTIO_ADDR + index * VIRTIO_MMIO_BYTES),
				     kind == BOARD_PC ? pc_irq[index] : VIRTIO_FIRST_IRQ + index };
}

struct device_slot arch_device_slot(unsigned index)
{
	return board_slot(BOARD_BARE, index);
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

static bool add_irq(const struct kvm *kvm, uint32_t irq, int *fd, struct error *err)
{
	*fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return kvm_route_irq(kvm, irq, *fd, err);
}

static bool add_pc_parts(struct board *board, struct error *err)
{
	struct kvm_pit_config pit = { .flags = KVM_PIT_SPEAKER_DUMMY };

	return kvm_call(board->kvm->vm_fd, KVM_CREATE_PIT2, &pit, err) &&
	       add_irq(board->kvm, KEYBOARD_IRQ, &board->keyboard.irq_fd, err);
}

struct board *board_new(enum board_kind kind, const struct kvm *kvm, struct ending *ending,
			struct console *console, struct error *err)
{
	scoped_heap struct board *board = NEW(struct board);

	*board = (struct board){
		.kind = kind,
		.kvm = kvm,
		.ending = ending,
		.serial = { .lock = PTHREAD_MUTEX_INITIALIZER, .ending = ending },
		.keyboard = keyboard_new(-1),
	};
	if (!withhold_counters(kvm, err) ||
	    !kvm_call(kvm->vm_fd, KVM_SET_TSS_ADDR, KVM_TSS_ADDR, err) ||
	    !kvm_call(kvm->vm_fd, KVM_CREATE_IRQCHIP, 0, err) ||
	    !add_irq(kvm, SERIAL_IRQ, &board->serial.irq_fd, err) ||
	    (kind == BOARD_PC && !add_pc_parts(board, err)))
		return NULL;
	if (console)
		serial_attach(&board->serial, console);
	else
		board->serial.rate = bucket_full(CONSOLE_BYTE_RATE, CONSOLE_BURST_BYTES);
	return take(board);
}

/* Mayfly's own guest never has a good reason. */
static void shut_down(struct board *board, const char *how)
{
	ending_declare(board->ending, board->kind == BOARD_PC ? VMM_END_SHUTDOWN : VMM_END_GUEST,
		       "the guest %s", how);
}

static void access_serial(struct board *board, unsigned port, bool writing, uint8_t *byte)
{
	if (writing)
		serial_write(&board->serial, port - SERIAL_PORT, *byte);
	else
		*byte = serial_read(&board->serial, port - SERIAL_PORT);
}

static void access_keyboard(struct board *board, unsigned port, bool writing, uint8_t *byte)
{
	if (!writing)
		*byte = keyboard_read(&board->keyboard, port);
	else if (keyboard_write(&board->keyboard, port, *byte))
		shut_down(board, "rebooted");
}

static void access_rtc(struct board *board, unsigned port, bool writing, uint8_t *byte)
{
	if (port == RTC_PORT && writing)
		board->rtc_index = *byte;
	else if (port != RTC_PORT && !writing)
		*byte = rtc_register(board->rtc_index, wall_ms() / SECONDS(1));
}

static void access_sleep(struct board *board, unsigned port, bool writing, uint8_t *byte)
{
	(void)port;
	if (!writing)
		*byte = 0;
	else if (*byte == SLEEP_NOW(SLEEP_TYPE_OFF))
		shut_down(board, "powered off");
}

static const struct port_range {
	unsigned first, count;
	void (*access)(struct board *board, unsigned port, bool writing, uint8_t *byte);
	bool only_on_pc;
} port_ranges[] = {
	{ SERIAL_PORT, SERIAL_PORTS, access_serial, false },
	{ KEYBOARD_PORT, 1, access_keyboard, false },
	{ KEYBOARD_DATA_PORT, 1, access_keyboard, true },
	{ RTC_PORT, RTC_PORTS, access_rtc, true },
	{ SLEEP_PORT, 1, access_sleep, true },
};

static void access_port(struct board *board, unsigned port, bool writing, uint8_t *byte)
{
	for (size_t i = 0; i < ARRAY_LEN(port_ranges); i++) {
		const struct port_range *range = &port_ranges[i];

		if (port - range->first < range->count &&
		    (!range->only_on_pc || board->kind == BOARD_PC))
			range->access(board, port, writing, byte);
	}
}

static void access_pvpanic(struct board *board, bool writing, uint8_t *byte)
{
	if (!writing)
		*byte = PVPANIC_PANICKED | PVPANIC_SHUTDOWN;
	else if (*byte & PVPANIC_PANICKED)
		ending_declare(board->ending, VMM_END_GUEST, "the guest's kernel panicked");
	else if (*byte & PVPANIC_SHUTDOWN)
		shut_down(board, "powered off");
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

static bool transfer_pc_parts(struct board *board, struct state *state, struct error *err)
{
	int vm_fd = board->kvm->vm_fd;
	struct kvm_pit_state2 pit = { 0 };
	uint8_t rtc_index = board->rtc_index;

	if (!state->loading && !kvm_call(vm_fd, KVM_GET_PIT2, &pit, err))
		return false;
	state_field(state, pit);
	state_field(state, rtc_index);
	board->rtc_index = rtc_index;
	return (!state->loading || kvm_call(vm_fd, KVM_SET_PIT2, &pit, err)) &&
	       keyboard_transfer(&board->keyboard, state, err);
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
	return serial_transfer(&board->serial, state, err) &&
	       (board->kind != BOARD_PC || transfer_pc_parts(board, state, err)) &&
	       transfer_clock(kvm->vm_fd, state, err);
}

bool board_announce_clone(struct board *board, const struct guest_mem *mem, struct error *err)
{
	struct kvm_irq_level high = { .irq = GENERATION_IRQ, .level = 1 };
	struct kvm_irq_level low = { .irq = GENERATION_IRQ, .level = 0 };

	random_fill(guest_mem_view(mem, GUEST_ADDR(GENERATION_ADDR), GENERATION_BYTES),
		    GENERATION_BYTES);
	return kvm_call(board->kvm->vm_fd, KVM_IRQ_LINE, &high, err) &&
	       kvm_call(board->kvm->vm_fd, KVM_IRQ_LINE, &low, err);
}

/* This fails only for a guest that does not use KVM's clock. */
void board_announce_pause(struct board *board)
{
	for (unsigned i = 0; i < board->kvm->vcpu_count; i++)
		ioctl(board->kvm->vcpu_fd[i], KVM_KVMCLOCK_CTRL, 0);
}

bool board_ctrl_alt_del(struct board *board, struct error *err)
{
	return keyboard_ctrl_alt_del(&board->keyboard, err);
}
