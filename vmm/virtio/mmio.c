#include "vmm/virtio/mmio.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <string.h>

#define MAGIC 0x74726976  /* "virt" */
#define VENDOR 0x796c666d /* "mfly" */
#define MODERN 2

static struct virtq_state *chosen_queue(struct virtio_device *device)
{
	uint32_t index = device->registers.queue_index;

	return index < device->kind->queue_count ? &device->queue[index].state : NULL;
}

static uint32_t get_word(uint64_t value, uint32_t word)
{
	return word < 2 ? (uint32_t)(value >> (32 * word)) : 0;
}

static void set_word(uint64_t *value, uint32_t word, uint32_t bits)
{
	if (word < 2)
		*value ^= (uint64_t)(get_word(*value, word) ^ bits) << (32 * word);
}

static uint32_t read_register(struct virtio_device *device, uint64_t offset)
{
	const struct virtq_state *queue = chosen_queue(device);

	switch (offset) {
	case VIRTIO_MMIO_MAGIC_VALUE:
		return MAGIC;
	case VIRTIO_MMIO_VERSION:
		return MODERN;
	case VIRTIO_MMIO_DEVICE_ID:
		return device->kind->id;
	case VIRTIO_MMIO_VENDOR_ID:
		return VENDOR;
	case VIRTIO_MMIO_DEVICE_FEATURES:
		return get_word(device->features, device->registers.device_features_word);
	case VIRTIO_MMIO_QUEUE_NUM_MAX:
		return queue ? VIRTQ_SIZE_MAX : 0;
	case VIRTIO_MMIO_QUEUE_READY:
		return queue ? queue->ready : 0;
	case VIRTIO_MMIO_INTERRUPT_STATUS:
		return device->interrupt_status;
	case VIRTIO_MMIO_STATUS:
		return device->registers.status;
	case VIRTIO_MMIO_CONFIG_GENERATION:
		return device->config_generation;
	default:
		return 0;
	}
}

static void write_status(struct virtio_device *device, uint32_t status)
{
	uint64_t features = device->registers.driver_features;

	/* The driver reads FEATURES_OK back to learn whether its choice stands (section 3.1.1). */
	if (!device->live && (device->frozen || (features & ~device->features) ||
			      !(features & BIT(VIRTIO_F_VERSION_1))))
		status &= ~(uint32_t)(VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
	device->registers.status = status;
	if ((status & VIRTIO_CONFIG_S_DRIVER_OK) && !device->frozen)
		virtio_activate(device);
}

static void write_queue_setting(struct virtq_state *queue, uint64_t offset, uint32_t value)
{
	uint32_t word = offset % 8 != 0;

	switch (offset) {
	case VIRTIO_MMIO_QUEUE_NUM:
		queue->size = value;
		break;
	case VIRTIO_MMIO_QUEUE_READY:
		queue->ready = value & 1;
		break;
	case VIRTIO_MMIO_QUEUE_DESC_LOW:
	case VIRTIO_MMIO_QUEUE_DESC_HIGH:
		set_word(&queue->desc_addr, word, value);
		break;
	case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
	case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
		set_word(&queue->avail_addr, word, value);
		break;
	case VIRTIO_MMIO_QUEUE_USED_LOW:
	case VIRTIO_MMIO_QUEUE_USED_HIGH:
		set_word(&queue->used_addr, word, value);
		break;
	}
}

static void write_register(struct virtio_device *device, uint64_t offset, uint32_t value)
{
	scoped_lock(&device->registers_lock);
	struct virtio_registers *registers = &device->registers;
	struct virtq_state *queue = chosen_queue(device);

	switch (offset) {
	case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
		registers->device_features_word = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
		registers->driver_features_word = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES:
		if (!device->frozen)
			set_word(&registers->driver_features, registers->driver_features_word,
				 value);
		break;
	case VIRTIO_MMIO_QUEUE_SEL:
		registers->queue_index = value;
		break;
	case VIRTIO_MMIO_QUEUE_NOTIFY: /* KVM normally rings the bell without us */
		loop_ring(device->kick.fd);
		break;
	case VIRTIO_MMIO_INTERRUPT_ACK:
		device->interrupt_status &= ~value;
		break;
	case VIRTIO_MMIO_STATUS:
		write_status(device, value);
		break;
	default:
		if (offset >= VIRTIO_MMIO_CONFIG && device->kind->write_config)
			device->kind->write_config(device, offset - VIRTIO_MMIO_CONFIG, value);
		else if (queue && !device->frozen)
			write_queue_setting(queue, offset, value);
	}
}

void virtio_mmio_read(struct virtio_device *device, uint64_t offset, void *data, size_t len)
{
	scoped_lock(&device->registers_lock);
	uint64_t in_config = offset - VIRTIO_MMIO_CONFIG;

	memset(data, 0, len);
	if (in_config < device->config_len) {
		memcpy(data, (const char *)device->config + in_config,
		       MIN(len, device->config_len - in_config));
	} else if (len == sizeof(uint32_t)) {
		uint32_t value = read_register(device, offset);

		memcpy(data, &value, sizeof(value));
	}
}

void virtio_mmio_write(struct virtio_device *device, uint64_t offset, const void *data, size_t len)
{
	uint32_t value;

	if (len != sizeof(value))
		return;
	memcpy(&value, data, sizeof(value));
	if (offset == VIRTIO_MMIO_STATUS && value == 0)
		virtio_reset(device);
	else
		write_register(device, offset, value);
}
