#include "vmm/x86/device_tree.h"

#include <libfdt.h>
#include <stdio.h>

#include "vmm/arch.h"
#include "vmm/virtio/mmio.h"
#include "vmm/x86/layout.h"

#define IOAPIC_PHANDLE 1
#define RISING_EDGE 3

/* Keeps libfdt's first error, so that the description reads straight through. */
struct writer {
	void *tree;
	int error;
};

static void check(struct writer *w, int result)
{
	if (w->error == 0)
		w->error = result;
}

static void put_text(struct writer *w, const char *name, const char *text)
{
	check(w, fdt_property(w->tree, name, text, (int)strlen(text) + 1));
}

static void put_flag(struct writer *w, const char *name)
{
	check(w, fdt_property(w->tree, name, "", 0));
}

static void put_cell(struct writer *w, const char *name, uint32_t cell)
{
	check(w, fdt_property_u32(w->tree, name, cell));
}

static void put_pair(struct writer *w, const char *name, uint64_t first, uint64_t second)
{
	check(w, fdt_property_u64(w->tree, name, first << 32 | second));
}

static void begin(struct writer *w, const char *name, uint64_t address)
{
	char full_name[32];

	snprintf(full_name, sizeof(full_name), "%s@%lx", name, address);
	check(w, fdt_begin_node(w->tree, full_name));
}

static void begin_device(struct writer *w, const char *name, const char *compatible, uint64_t addr,
			 uint64_t len)
{
	begin(w, name, addr);
	put_text(w, "compatible", compatible);
	put_pair(w, "reg", addr, len);
}

static void end(struct writer *w)
{
	check(w, fdt_end_node(w->tree));
}

static void describe_cpus(struct writer *w, unsigned count)
{
	check(w, fdt_begin_node(w->tree, "cpus"));
	put_cell(w, "#address-cells", 1);
	put_cell(w, "#size-cells", 0);
	for (unsigned apic_id = 0; apic_id < count; apic_id++) {
		begin(w, "cpu", apic_id);
		put_text(w, "device_type", "cpu");
		put_cell(w, "reg", apic_id);
		end(w);
	}
	end(w);
}

/* Not in virtual wire mode, in which Linux would mask the PIC, and the console with it. */
static void describe_interrupt_controllers(struct writer *w)
{
	begin_device(w, "lapic", "intel,ce4100-lapic", LAPIC_ADDR, GUEST_PAGE);
	end(w);

	begin_device(w, "ioapic", "intel,ce4100-ioapic", IOAPIC_ADDR, GUEST_PAGE);
	put_flag(w, "interrupt-controller");
	put_cell(w, "#interrupt-cells", 2);
	put_cell(w, "phandle", IOAPIC_PHANDLE);
	end(w);
}

static void describe_devices(struct writer *w, unsigned count)
{
	begin_device(w, "pvpanic", "qemu,pvpanic-mmio", PVPANIC_ADDR, 2);
	end(w);

	for (unsigned i = 0; i < count; i++) {
		struct device_slot slot = arch_device_slot(i);

		begin_device(w, "virtio", "virtio,mmio", slot.addr.raw, VIRTIO_MMIO_BYTES);
		put_cell(w, "interrupt-parent", IOAPIC_PHANDLE);
		put_pair(w, "interrupts", slot.irq, RISING_EDGE);
		end(w);
	}
}

int device_tree_build(void *tree, size_t room, unsigned vcpu_count, unsigned device_count,
		      struct error *err)
{
	struct writer *w = &(struct writer){ tree, fdt_create(tree, (int)room) };

	check(w, fdt_finish_reservemap(tree));
	check(w, fdt_begin_node(tree, ""));
	put_text(w, "compatible", "mayfly,vm");
	put_cell(w, "#address-cells", 1);
	put_cell(w, "#size-cells", 1);
	describe_cpus(w, vcpu_count);
	describe_interrupt_controllers(w);
	describe_devices(w, device_count);
	end(w);
	check(w, fdt_finish(tree));

	if (w->error == 0)
		return (int)fdt_totalsize(tree);
	fail(err, "cannot build the device tree: %s", fdt_strerror(w->error));
	return -1;
}
