/* Makes each kind of device from its description, and wires it to KVM. */
#include <linux/virtio_mmio.h>

#include "vmm/virtio/balloon.h"
#include "vmm/virtio/blk.h"
#include "vmm/virtio/entropy.h"
#include "vmm/virtio/net.h"
#include "vmm/virtio/tap.h"
#include "vmm/virtio/vsock.h"
#include "vmm/vm_private.h"

struct order {
	struct vm *vm;
	const struct virtio_host *host;
	const struct vmm_device *wanted;
	int *fds;
};

static struct virtio_device *make_drive(const struct order *order, struct error *err)
{
	return blk_new_drive(order->host, take_fd(order->fds), &order->wanted->drive, err);
}

static struct virtio_device *make_tap(const struct order *order, struct error *err)
{
	if (!tap_prepare(*order->fds, err))
		return NULL;
	return net_new_tap(order->host, take_fd(order->fds), &order->wanted->tap, err);
}

static struct virtio_device *make_vsock(const struct order *order, struct error *err)
{
	return vsock_new_with_line(order->host, order->wanted->guest_cid, take_fd(order->fds), err);
}

static struct virtio_device *make_entropy(const struct order *order, struct error *err)
{
	return entropy_new(order->host, err);
}

static struct virtio_device *make_balloon(const struct order *order, struct error *err)
{
	return balloon_new(order->host, &order->vm->delta, &order->wanted->balloon, err);
}

static struct virtio_device *make_image(const struct order *order, struct error *err)
{
	struct disk *image = disk_new_read_only(order->host->loop, take_fd(order->fds), err);

	return image ? blk_new(order->host, image, err) : NULL;
}

static struct virtio_device *make_scratch(const struct order *order, struct error *err)
{
	struct vm *vm = order->vm;

	vm->scratch = disk_new(vm->host.loop, take_fd(&order->fds[0]), &vm->layers,
			       take_fd(&order->fds[1]), MiB(vm->size.disk_mib), err);
	return vm->scratch ? blk_new(order->host, vm->scratch, err) : NULL;
}

static struct virtio_device *make_host_vsock(const struct order *order, struct error *err)
{
	return vsock_new(order->host, err);
}

static struct virtio_device *make_wire(const struct order *order, struct error *err)
{
	return net_new(order->host, err);
}

static const struct maker {
	struct virtio_device *(*make)(const struct order *order, struct error *err);
	unsigned fd_count;
	bool has_limits;
} makers[DEVICE_KIND_COUNT] = {
	[VMM_DEVICE_DRIVE] = { make_drive, 1, true },
	[VMM_DEVICE_TAP] = { make_tap, 1, true },
	[VMM_DEVICE_VSOCK] = { make_vsock, 1, false },
	[VMM_DEVICE_ENTROPY] = { make_entropy, 0, true },
	[VMM_DEVICE_BALLOON] = { make_balloon, 0, false },
	[DEVICE_IMAGE] = { make_image, 1, true },
	[DEVICE_SCRATCH] = { make_scratch, 2, true },
	[DEVICE_HOST_VSOCK] = { make_host_vsock, 0, false },
	[DEVICE_WIRE] = { make_wire, 0, false },
};

unsigned vm_device_fds(uint32_t kind)
{
	return makers[kind].fd_count;
}

static bool add_device(const struct order *order, struct error *err)
{
	struct vm *vm = order->vm;
	const struct maker *maker = &makers[order->wanted->kind];
	struct device_slot slot = board_slot(vm->board_kind, vm->device_count);
	guest_addr_t doorbell = GUEST_ADDR(slot.addr.raw + VIRTIO_MMIO_QUEUE_NOTIFY);
	struct virtio_device *device = maker->make(order, err);

	if (!device)
		return false;
	vm->kind[vm->device_count] = (uint8_t)order->wanted->kind;
	vm->device[vm->device_count++] = device;
	return (!maker->has_limits || virtio_limit(device, order->wanted, err)) &&
	       kvm_route_write(&vm->kvm, doorbell, device->kick.fd, err) &&
	       kvm_route_irq(&vm->kvm, slot.irq, device->irq_fd, err);
}

bool vm_add_devices(struct vm *vm, const struct design *design, struct error *err)
{
	struct order order = { vm, &vm->host, design->device, design->fds };

	for (; order.wanted < design->device + design->device_count; order.wanted++) {
		if (!add_device(&order, err))
			return false;
		order.fds += vm_device_fds(order.wanted->kind);
	}
	return true;
}

struct virtio_device *vm_find_device(const struct vm *vm, uint32_t kind)
{
	for (unsigned i = 0; i < vm->device_count; i++)
		if (vm->kind[i] == kind)
			return vm->device[i];
	return NULL;
}
