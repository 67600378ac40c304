#include "tests/fuzz/devices/script.h"

#define TURNS_PER_STEP 3 /* rings that overlap can keep a device busy for ever */
#define DATA_ADDR MiB(1)

unsigned choose_queue(struct script *script)
{
	return choose_below(script->choices, script->driver->device->kind->queue_count);
}

void offer(struct script *script, unsigned queue, const struct buffer *buffers, size_t count)
{
	struct ring *ring = &script->driver->ring[queue];

	ring->free_count = (uint16_t)ring->vring.num;
	ring_add(ring, buffers, MIN(count, ring->free_count));
	driver_write(script->driver, VIRTIO_MMIO_QUEUE_NOTIFY, queue);
}

struct buffer place_header(struct script *script, const void *header, size_t len)
{
	uint64_t addr = script->header_count++ * 64 % HEADERS_BYTES;

	memcpy(driver_view(script->driver, addr, len), header, len);
	return (struct buffer){ addr, (uint32_t)choose_mostly(script->choices, len), false };
}

struct buffer choose_data(struct script *script, uint64_t len, bool writable)
{
	return (struct buffer){ choose_mostly(script->choices, DATA_ADDR),
				(uint32_t)choose_mostly(script->choices, len), writable };
}

void offer_any_chain(struct script *script)
{
	static const uint64_t places[] = { 0, DATA_ADDR, DRIVER_HOLE_START - 64, DRIVER_HOLE_END,
					   DRIVER_RAM_END - 64 };
	struct buffer buffers[2 * SPAN_PIECES_MAX + 1];
	size_t count = 1 + choose_below(script->choices, ARRAY_LEN(buffers));
	size_t readable = choose_below(script->choices, count + 1);
	uint64_t addr = places[choose_below(script->choices, ARRAY_LEN(places))];
	uint32_t len = choose(script->choices, uint16_t);

	for (size_t i = 0; i < count; i++)
		buffers[i] = (struct buffer){ addr, len, i >= readable };
	offer(script, choose_queue(script), buffers, count);
}

void turn_loop(struct script *script)
{
	for (int i = 0; i < TURNS_PER_STEP && loop_turn(script->driver->host.loop, 0);)
		i++;
}
