/* The network device between a real wire and a driver after Linux's virtio_net.c. */
#include <linux/virtio_net.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/guest_net.h"
#include "tests/unit/driver.h"
#include "tests/unit/test.h"
#include "vmm/virtio/net.h"

#define HEADER_BYTES sizeof(struct virtio_net_hdr_v1)
#define BUFFER_BYTES 1536 /* Linux's smallest */
#define BUFFERS_FOR_LARGEST 43
#define SENDS_MAX 64 /* at once */

enum { RX, TX };

/* Every frame is part of the pattern, from an offset that is its length. */
struct rig {
	struct driver *driver;
	int peer;
	uint64_t rx_addr, tx_addr;
	unsigned sent;
	uint8_t frame[GUEST_NET_FRAME_MAX + 1];
};

static int set_up(void **state)
{
	struct rig *rig = NEW(struct rig);
	struct driver *driver = rig->driver = driver_new(VIRTQ_SIZE_MAX);
	struct error err;

	rig->rx_addr = driver_alloc(driver, VIRTQ_SIZE_MAX * BUFFER_BYTES);
	rig->tx_addr = driver_alloc(driver, SENDS_MAX * KiB(68));
	driver_start(driver, net_new(&driver->host, &err));
	virtio_pause(driver->device, false);
	rig->peer = driver_plug_wire(driver);
	driver_take_causes(driver);
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	assert_string_equal(driver_ending(rig->driver), "");
	driver_free(rig->driver);
	close_fd(&rig->peer);
	free(rig);
	return 0;
}

static struct virtio_net_config read_config(const struct rig *rig)
{
	struct virtio_net_config config;

	virtio_mmio_read(rig->driver->device, VIRTIO_MMIO_CONFIG, &config, sizeof(config));
	return config;
}

static void expect_link(struct rig *rig, bool is_up, bool is_news)
{
	driver_run(rig->driver);
	assert_int_equal(driver_take_causes(rig->driver) & VIRTIO_MMIO_INT_CONFIG,
			 is_news ? VIRTIO_MMIO_INT_CONFIG : 0);
	assert_int_equal(read_config(rig).status, is_up ? VIRTIO_NET_S_LINK_UP : 0);
}

static void give_buffers(struct rig *rig, unsigned count)
{
	struct ring *ring = &rig->driver->ring[RX];

	for (; count > 0 && ring->free_count > 0; count--)
		ring_add(ring,
			 &(struct buffer){ rig->rx_addr + ring->first_free * BUFFER_BYTES,
					   BUFFER_BYTES, true },
			 1);
	driver_kick(rig->driver, RX);
}

/* False if the wire is full. */
static bool peer_send(struct rig *rig, size_t len)
{
	pattern_fill(rig->frame, len, len);
	return send(rig->peer, rig->frame, len, 0) >= 0;
}

/* Each checks the next frame and returns its length, or 0 if there is none. */
static size_t peer_receive(struct rig *rig)
{
	driver_run(rig->driver);

	ssize_t result = recv(rig->peer, rig->frame, sizeof(rig->frame), 0);
	size_t len = (size_t)MAX(result, 0);

	assert_true(pattern_matches(rig->frame, len, len));
	return len;
}

static bool take_buffer(struct rig *rig, struct buf *out)
{
	struct vring_used_elem used;

	if (!ring_take(&rig->driver->ring[RX], &used))
		return false;
	assert_in_range(used.len, 1, BUFFER_BYTES);
	buf_add(out, driver_view(rig->driver, rig->rx_addr + used.id * BUFFER_BYTES, used.len),
		used.len);
	return true;
}

static size_t guest_receive(struct rig *rig)
{
	struct virtio_net_hdr_v1 header;
	scoped_buf whole = { 0 };

	driver_run(rig->driver);
	if (!take_buffer(rig, &whole))
		return 0;
	memcpy(&header, whole.data, sizeof(header));
	assert_int_equal(header.flags, VIRTIO_NET_HDR_F_DATA_VALID);
	assert_int_equal(header.gso_type, VIRTIO_NET_HDR_GSO_NONE);
	for (unsigned i = 1; i < header.num_buffers; i++) {
		assert_int_equal(whole.len, i * BUFFER_BYTES);
		assert_true(take_buffer(rig, &whole));
	}

	size_t len = whole.len - HEADER_BYTES;

	assert_true(pattern_matches(whole.data + HEADER_BYTES, len, len));
	return len;
}

/* In two pieces, of which the first ends within the frame. False if too many are waiting. */
static bool guest_send(struct rig *rig, size_t len)
{
	struct ring *ring = &rig->driver->ring[TX];
	uint64_t addr = rig->tx_addr + rig->sent % SENDS_MAX * KiB(68);
	uint32_t whole = (uint32_t)(HEADER_BYTES + len), first = whole - (uint32_t)len / 2;
	struct buffer pieces[] = { { addr, first, false }, { addr + first, whole - first, false } };

	for (struct vring_used_elem used; ring_take(ring, &used);)
		assert_int_equal(used.len, 0);
	if (ring->free_count == VIRTQ_SIZE_MAX - SENDS_MAX * ARRAY_LEN(pieces))
		return false;
	pattern_fill(driver_view(rig->driver, addr + HEADER_BYTES, len), len, len);
	ring_add(ring, pieces, ARRAY_LEN(pieces));
	driver_kick(rig->driver, TX);
	rig->sent++;
	return true;
}

static uint16_t count_used(const struct rig *rig, unsigned queue)
{
	return rig->driver->ring[queue].vring.used->idx;
}

static void move_to_clone(struct rig *rig)
{
	scoped(driver) *original = rig->driver;
	struct error err;

	virtio_pause(original->device, true);

	scoped_fd int saved = driver_save(original);

	rig->driver = driver_clone(original);
	rig->driver->device = net_new(&rig->driver->host, &err);
	assert_true(driver_load(rig->driver, saved, &err));
	driver_run(rig->driver);
	close_fd(&rig->peer);
}

static void config_describes_the_guests_network(void **state)
{
	static const uint8_t mac[] = { GUEST_NET_MAC };
	struct virtio_net_config config = read_config(*state);

	assert_memory_equal(config.mac, mac, sizeof(mac));
	assert_int_equal(config.mtu, GUEST_NET_MTU);
}

static void frames_arrive_whole_both_ways(void **state)
{
	static const size_t lens[] = { ETH_HLEN, BUFFER_BYTES - HEADER_BYTES,
				       BUFFER_BYTES - HEADER_BYTES + 1, GUEST_NET_FRAME_MAX };
	struct rig *rig = *state;

	give_buffers(rig, VIRTQ_SIZE_MAX);
	for (size_t i = 0; i < ARRAY_LEN(lens); i++) {
		assert_true(peer_send(rig, lens[i]));
		assert_int_equal(guest_receive(rig), lens[i]);
		assert_true(driver_take_interrupt(rig->driver));
		assert_true(guest_send(rig, lens[i]));
		assert_int_equal(peer_receive(rig), lens[i]);
	}
}

static void frames_of_impossible_length_are_dropped_alone(void **state)
{
	static const size_t lens[] = { 1, ETH_HLEN - 1, GUEST_NET_FRAME_MAX + 1, 100 };
	struct rig *rig = *state;

	give_buffers(rig, VIRTQ_SIZE_MAX);
	guest_send(rig, 0);
	for (size_t i = 0; i < ARRAY_LEN(lens); i++)
		assert_true(peer_send(rig, lens[i]) && guest_send(rig, lens[i]));
	assert_int_equal(guest_receive(rig), 100);
	assert_int_equal(peer_receive(rig), 100);
	assert_int_equal(count_used(rig, TX), rig->sent);
}

static void frame_waits_until_there_are_buffers_for_all_of_it(void **state)
{
	struct rig *rig = *state;

	assert_true(peer_send(rig, GUEST_NET_FRAME_MAX) && peer_send(rig, 100));
	for (int i = 0; i < BUFFERS_FOR_LARGEST; i++) {
		assert_int_equal(guest_receive(rig), 0);
		give_buffers(rig, 1);
	}
	assert_int_equal(guest_receive(rig), GUEST_NET_FRAME_MAX);
	assert_int_equal(guest_receive(rig), 0);
	give_buffers(rig, 1);
	assert_int_equal(guest_receive(rig), 100);
}

/* driver_run() would not return from a device that spins. */
static void full_wire_holds_the_guest_up_but_not_what_comes_to_it(void **state)
{
	struct rig *rig = *state;

	while (guest_send(rig, KiB(60) + rig->sent))
		driver_run(rig->driver);
	assert_int_equal(count_used(rig, TX), rig->sent - SENDS_MAX);

	give_buffers(rig, 1);
	assert_true(peer_send(rig, 100));
	assert_int_equal(guest_receive(rig), 100);

	for (unsigned i = 0; i < rig->sent; i++)
		assert_int_equal(peer_receive(rig), KiB(60) + i);
}

static void guest_without_buffers_holds_the_wire_up(void **state)
{
	struct rig *rig = *state;
	size_t count = 0;

	for (; peer_send(rig, KiB(60) + count); count++)
		driver_run(rig->driver);
	for (size_t i = 0; i < count; i++) {
		give_buffers(rig, BUFFERS_FOR_LARGEST);
		assert_int_equal(guest_receive(rig), KiB(60) + i);
	}
	assert_true(fd_shows(rig->peer, POLLOUT));
}

static void link_is_up_while_the_peer_is_open(void **state)
{
	struct rig *rig = *state;
	uint32_t generation = driver_read(rig->driver, VIRTIO_MMIO_CONFIG_GENERATION);

	/* With a frame waiting for buffers, the device has no cause to read up to the end. */
	assert_true(peer_send(rig, 100));
	expect_link(rig, true, false);
	close_fd(&rig->peer);
	expect_link(rig, false, true);
	assert_int_not_equal(driver_read(rig->driver, VIRTIO_MMIO_CONFIG_GENERATION), generation);
	rig->peer = driver_plug_wire(rig->driver);
	expect_link(rig, true, true);
}

static void frames_that_have_no_wire_are_dropped(void **state)
{
	struct rig *rig = *state;

	while (guest_send(rig, KiB(60)))
		driver_run(rig->driver);
	close_fd(&rig->peer);
	driver_run(rig->driver);
	assert_int_equal(count_used(rig, TX), rig->sent);

	assert_true(guest_send(rig, 100));
	driver_run(rig->driver);
	rig->peer = driver_plug_wire(rig->driver);
	assert_int_equal(peer_receive(rig), 0);
}

static void replaced_wire_is_closed_and_nothing_more_comes_from_it(void **state)
{
	struct rig *rig = *state;

	assert_true(peer_send(rig, 100));
	driver_run(rig->driver);

	scoped_fd int old = rig->peer;

	rig->peer = driver_plug_wire(rig->driver);
	assert_true(fd_shows(old, POLLHUP));
	expect_link(rig, true, false);
	give_buffers(rig, 2);
	assert_true(peer_send(rig, 200));
	assert_int_equal(guest_receive(rig), 200);
}

static void paused_device_leaves_guest_memory_alone_and_loses_nothing(void **state)
{
	struct rig *rig = *state;

	give_buffers(rig, 1);
	virtio_pause(rig->driver->device, true);
	assert_true(guest_send(rig, 100) && peer_send(rig, 200));

	scoped(driver) *before = driver_clone(rig->driver);
	const struct guest_mem *mem = &rig->driver->mem;

	assert_int_equal(peer_receive(rig), 0);
	assert_memory_equal(mem->host, before->mem.host, rig->tx_addr);
	assert_memory_equal(mem->region[1].host, before->mem.region[1].host, mem->region[1].len);

	virtio_pause(rig->driver->device, false);
	assert_int_equal(peer_receive(rig), 100);
	assert_int_equal(guest_receive(rig), 200);
}

static void clone_learns_that_its_link_is_down(void **state)
{
	struct rig *rig = *state;

	move_to_clone(rig);
	virtio_pause(rig->driver->device, false);
	expect_link(rig, false, true);
	move_to_clone(rig);
	virtio_pause(rig->driver->device, false);
	expect_link(rig, false, false);
}

static void clone_that_gets_a_wire_in_time_goes_on_unaware(void **state)
{
	struct rig *rig = *state;

	assert_true(guest_send(rig, 100));
	move_to_clone(rig);
	rig->peer = driver_plug_wire(rig->driver);
	virtio_pause(rig->driver->device, false);
	expect_link(rig, true, false);
	assert_int_equal(peer_receive(rig), 100);
}

static size_t len_of_frame(uint64_t number)
{
	uint64_t bound = number % 3 ? 200 : GUEST_NET_FRAME_MAX - ETH_HLEN;

	return ETH_HLEN + number * 7919 % bound;
}

/* Counts the frame, if there was one. */
static void expect_next(size_t len, uint64_t *count)
{
	if (len > 0)
		assert_int_equal(len, len_of_frame((*count)++));
}

static void frames_survive_any_order_of_events(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = 1, peer_sent = 0, peer_got = 0, guest_got = 0;

	for (int round = 0; round < 1000; round++) {
		for (unsigned i = random_below(&seed, 4); i > 0; i--)
			peer_sent += peer_send(rig, len_of_frame(peer_sent));
		for (unsigned i = random_below(&seed, 4); i > 0; i--)
			guest_send(rig, len_of_frame(rig->sent));
		give_buffers(rig, random_below(&seed, 16));
		for (unsigned i = random_below(&seed, 4); i > 0; i--) {
			expect_next(peer_receive(rig), &peer_got);
			expect_next(guest_receive(rig), &guest_got);
		}
	}
	for (int i = 0; i < 1000; i++) {
		give_buffers(rig, VIRTQ_SIZE_MAX);
		expect_next(peer_receive(rig), &peer_got);
		expect_next(guest_receive(rig), &guest_got);
	}
	assert_int_equal(peer_got, rig->sent);
	assert_int_equal(guest_got, peer_sent);
	assert_true(MIN(peer_got, guest_got) > VIRTQ_SIZE_MAX);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(config_describes_the_guests_network),
		TEST(frames_arrive_whole_both_ways),
		TEST(frames_of_impossible_length_are_dropped_alone),
		TEST(frame_waits_until_there_are_buffers_for_all_of_it),
		TEST(full_wire_holds_the_guest_up_but_not_what_comes_to_it),
		TEST(guest_without_buffers_holds_the_wire_up),
		TEST(link_is_up_while_the_peer_is_open),
		TEST(frames_that_have_no_wire_are_dropped),
		TEST(replaced_wire_is_closed_and_nothing_more_comes_from_it),
		TEST(paused_device_leaves_guest_memory_alone_and_loses_nothing),
		TEST(clone_learns_that_its_link_is_down),
		TEST(clone_that_gets_a_wire_in_time_goes_on_unaware),
		TEST(frames_survive_any_order_of_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
