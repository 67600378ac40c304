#include "vmm/virtio/device.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_ring.h>
#include <string.h>
#include <sys/eventfd.h>

static void kicked(struct watch *kick, uint32_t events)
{
	(void)events;
	virtio_serve(container_of(kick, struct virtio_device, kick));
}

bool virtio_init(struct virtio_device *device, const struct virtio_kind *kind,
		 const struct virtio_host *host, struct error *err)
{
	*device = (struct virtio_device){
		.kind = kind,
		.host = *host,
		.features = BIT(VIRTIO_F_VERSION_1) | BIT(VIRTIO_RING_F_EVENT_IDX),
		.kick = { .fd = -1, .ready = kicked },
		.irq_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.registers_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (device->irq_fd < 0)
		return fail_errno(err, "cannot make an eventfd");
	return loop_add_bell(host->loop, &device->kick, err);
}

void virtio_free(struct virtio_device *device)
{
	device->live = false;
	loop_close(device->host.loop, &device->kick);
	close_fd(&device->irq_fd);
	device->kind->free(device);
}

void virtio_count(struct virtio_device *device, bool is_out, size_t bytes)
{
	struct vmm_traffic *traffic = &device->traffic;

	*(is_out ? &traffic->out_count : &traffic->in_count) += 1;
	*(is_out ? &traffic->out_bytes : &traffic->in_bytes) += bytes;
}

void virtio_fault(struct virtio_device *device, const char *fault)
{
	device->live = false;
	ending_declare(device->host.ending, VMM_END_GUEST, "the guest's %s driver is broken: %s",
		       device->kind->name, fault);
}

void virtio_activate(struct virtio_device *device)
{
	bool event_idx = device->registers.driver_features & BIT(VIRTIO_RING_F_EVENT_IDX);

	device->frozen = true;
	for (unsigned i = 0; i < device->kind->queue_count; i++)
		if (!virtq_activate(&device->queue[i], device->host.mem, event_idx)) {
			virtio_fault(device, device->queue[i].fault);
			return;
		}
	device->live = true;

	/* For what was queued before now: a kick is not kept in a snapshot. */
	loop_ring(device->kick.fd);
}

static void interrupt(struct virtio_device *device, unsigned cause)
{
	device->interrupt_status |= cause;
	loop_ring(device->irq_fd);
}

void virtio_change_config(struct virtio_device *device, void *field, const void *value, size_t len)
{
	if (memcmp(field, value, len) == 0)
		return;

	scoped_lock(&device->registers_lock);

	memcpy(field, value, len);
	device->config_generation++;
	interrupt(device, VIRTIO_MMIO_INT_CONFIG);
}

static void notify_driver(struct virtio_device *device)
{
	bool wanted = false;

	for (unsigned i = 0; i < device->kind->queue_count && device->live; i++)
		if (device->queue[i].fault)
			virtio_fault(device, device->queue[i].fault);
		else
			wanted |= virtq_wants_interrupt(&device->queue[i]);
	if (wanted)
		interrupt(device, VIRTIO_MMIO_INT_VRING);
}

void virtio_serve(struct virtio_device *device)
{
	if (device->live && device->kind->work(device))
		loop_ring(device->kick.fd);
	notify_driver(device);
}

void virtio_settle(struct virtio_device *device)
{
	if (device->kind->settle)
		device->kind->settle(device);
	notify_driver(device);
}

bool virtio_transfer(struct virtio_device *device, struct state *state, struct error *err)
{
	uint32_t interrupt_status = device->interrupt_status;
	uint8_t frozen = device->frozen, live = device->live;

	state_field(state, device->registers);
	state_field(state, device->config_generation);
	state_field(state, interrupt_status);
	state_field(state, frozen);
	state_field(state, live);
	for (unsigned i = 0; i < device->kind->queue_count; i++)
		state_field(state, device->queue[i].state);
	if (device->kind->transfer && !device->kind->transfer(device, state, err))
		return false;
	if (!state->loading)
		return true;

	device->frozen = frozen;
	device->interrupt_status = interrupt_status;
	if (live)
		virtio_activate(device);

	/* The edge may still have been on its way. One too many does no harm. */
	if (interrupt_status)
		loop_ring(device->irq_fd);
	return !live || device->live || fail_damaged(err, "a device's queues are impossible");
}
