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
		.queues_lock = PTHREAD_MUTEX_INITIALIZER,
		.registers_lock = PTHREAD_MUTEX_INITIALIZER,
		.throttle = { throttle_open(), throttle_open() },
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
	for (size_t i = 0; i < VIRTIO_THROTTLES_MAX; i++)
		throttle_release(&device->throttle[i], device->host.loop);
	device->kind->free(device);
}

bool virtio_limit(struct virtio_device *device, const struct vmm_device *limits, struct error *err)
{
	for (unsigned i = 0; i < device->kind->throttle_count; i++)
		if (!throttle_set(&device->throttle[i], i ? &limits->receive_limit : &limits->limit,
				  device->host.loop, device->kick.fd, err))
			return false;
	return true;
}

bool virtio_agreed(const struct virtio_device *device, unsigned feature)
{
	return device->registers.driver_features & BIT(feature);
}

static unsigned queues_in_use(const struct virtio_device *device)
{
	const struct virtio_kind *kind = device->kind;

	return kind->queues_in_use ? kind->queues_in_use(device) : kind->queue_count;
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
	bool event_idx = virtio_agreed(device, VIRTIO_RING_F_EVENT_IDX);

	device->frozen = true;
	for (unsigned i = 0; i < queues_in_use(device); i++)
		if (!virtq_activate(&device->queue[i], device->host.mem, event_idx)) {
			virtio_fault(device, device->queue[i].fault);
			return;
		}
	device->live = true;

	/* For what was queued before now: a kick is not kept in a snapshot. */
	loop_ring(device->kick.fd);
}

static void forget_driver(struct virtio_device *device)
{
	scoped_lock(&device->registers_lock);

	device->owes_reset |= device->frozen;
	device->live = device->frozen = false;
	device->interrupt_status = 0;
	device->registers = (struct virtio_registers){ 0 };
	memset(device->queue, 0, sizeof(device->queue));
}

/* A vCPU may not free or close anything, so the device's own part waits for the loop. */
void virtio_reset(struct virtio_device *device)
{
	scoped_lock(&device->queues_lock);

	forget_driver(device);
	if (device->owes_reset)
		loop_ring(device->kick.fd);
}

static void finish_reset(struct virtio_device *device)
{
	if (device->owes_reset && device->kind->reset)
		device->kind->reset(device);
	device->owes_reset = false;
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
	if (device->registers.status != 0)
		interrupt(device, VIRTIO_MMIO_INT_CONFIG);
}

static void notify_driver(struct virtio_device *device)
{
	bool wanted = false;

	for (unsigned i = 0; device->live && i < queues_in_use(device); i++)
		if (device->queue[i].fault)
			virtio_fault(device, device->queue[i].fault);
		else
			wanted |= virtq_wants_interrupt(&device->queue[i]);
	if (wanted)
		interrupt(device, VIRTIO_MMIO_INT_VRING);
}

void virtio_serve(struct virtio_device *device)
{
	scoped_lock(&device->queues_lock);

	finish_reset(device);
	if (device->live && !device->is_paused && device->kind->work(device))
		loop_ring(device->kick.fd);
	notify_driver(device);
}

void virtio_pause(struct virtio_device *device, bool is_paused)
{
	device->is_paused = is_paused;
	if (!is_paused)
		virtio_serve(device);
}

void virtio_settle(struct virtio_device *device)
{
	scoped_lock(&device->queues_lock);

	finish_reset(device);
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

	if ((frozen || live) && (device->registers.driver_features & ~device->features))
		return fail(err, "the snapshot's %s device had other features", device->kind->name);
	device->frozen = frozen;
	device->interrupt_status = interrupt_status;
	if (live)
		virtio_activate(device);

	/* The edge may still have been on its way. One too many does no harm. */
	if (interrupt_status)
		loop_ring(device->irq_fd);
	return !live || device->live || fail_damaged(err, "a device's queues are impossible");
}
