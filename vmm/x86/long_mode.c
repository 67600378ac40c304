#include "vmm/x86/long_mode.h"

#include <asm/processor-flags.h>

#include "vmm/x86/cpu_features.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/msrs.h"

#define EFER_LONG_MODE (BIT(8) | BIT(10))

#define PAGE_PRESENT_WRITABLE (BIT(0) | BIT(1))
#define PAGE_HUGE BIT(7)
#define TABLE_ENTRIES 512

/* Linux expects its flat segments at these selectors. */
#define CODE_SELECTOR 0x10
#define DATA_SELECTOR 0x18

static const uint64_t gdt[] = {
	[CODE_SELECTOR / 8] = 0x00af9b000000ffff,
	[DATA_SELECTOR / 8] = 0x00cf93000000ffff,
};

/* The CPU's cached form of a descriptor (Intel's SDM, volume 3A, section 3.4.5). */
static struct kvm_segment flat_segment(uint16_t selector)
{
	uint64_t descriptor = gdt[selector / 8];

	return (struct kvm_segment){
		.selector = selector,
		.limit = UINT32_MAX,
		.type = descriptor >> 40 & 0xf,
		.s = 1,
		.present = 1,
		.l = descriptor >> 53 & 1,
		.db = descriptor >> 54 & 1,
		.g = 1,
	};
}

static bool write_tables(const struct guest_mem *mem)
{
	uint64_t(*table)[TABLE_ENTRIES] =
		guest_mem_view(mem, GUEST_ADDR(PAGE_TABLES_ADDR), 3 * GUEST_PAGE);

	if (!table)
		return false;
	table[0][0] = (PAGE_TABLES_ADDR + GUEST_PAGE) | PAGE_PRESENT_WRITABLE;
	table[1][0] = (PAGE_TABLES_ADDR + 2 * GUEST_PAGE) | PAGE_PRESENT_WRITABLE;
	for (uint64_t i = 0; i < TABLE_ENTRIES; i++)
		table[2][i] = i * MiB(2) | PAGE_HUGE | PAGE_PRESENT_WRITABLE;
	return guest_mem_write(mem, GUEST_ADDR(GDT_ADDR), gdt, sizeof(gdt));
}

bool long_mode_enter(const struct kvm *kvm, const struct guest_mem *mem, guest_addr_t entry,
		     guest_addr_t argument, struct error *err)
{
	struct kvm_regs regs = {
		.rip = entry.raw,
		.rsi = argument.raw,
		.rsp = STACK_TOP_ADDR,
		.rflags = X86_EFLAGS_FIXED,
	};
	struct kvm_sregs sregs;

	if (!write_tables(mem))
		return fail(err, "the guest's memory is too small to boot in");
	if (!cpu_features_apply(kvm, err))
		return false;
	for (unsigned i = 0; i < kvm->vcpu_count; i++)
		if (!msrs_reset(kvm->vcpu_fd[i], err))
			return false;
	if (!kvm_call(kvm->vcpu_fd[0], KVM_GET_SREGS, &sregs, err))
		return false;

	/* The task register stays as KVM reset it, which Intel's checks on entry accept. */
	sregs.gdt = (struct kvm_dtable){ .base = GDT_ADDR, .limit = sizeof(gdt) - 1 };
	sregs.idt = (struct kvm_dtable){ 0 };
	sregs.cs = flat_segment(CODE_SELECTOR);
	sregs.ds = sregs.es = sregs.fs = sregs.gs = sregs.ss = flat_segment(DATA_SELECTOR);
	sregs.cr0 = X86_CR0_PE | X86_CR0_ET | X86_CR0_NE | X86_CR0_PG;
	sregs.cr3 = PAGE_TABLES_ADDR;
	sregs.cr4 = X86_CR4_PAE;
	sregs.efer = EFER_LONG_MODE;
	return kvm_call(kvm->vcpu_fd[0], KVM_SET_SREGS, &sregs, err) &&
	       kvm_call(kvm->vcpu_fd[0], KVM_SET_REGS, &regs, err);
}
