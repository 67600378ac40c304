/*
 * A driver that breaks the rules, against each device. The VM ends with the reason, or only the
 * connection at fault does. The sanitizers, and the guards around RAM, watch for anything worse.
 */
#include <poll.h>
#include <sys/socket.h>

#include "tests/unit/blk_guest.h"
#include "tests/unit/test.h"
#include "tests/unit/vsock_guest.h"
#include "vmm/virtio/entropy.h"
#include "vmm/virtio/net.h"

#define QUEUE_SIZE 128

static struct virtio_device *new_disk(const struct virtio_host *host, struct error *err)
{
	return blk_new(
		host,
		disk_new(host->loop, file_with(NULL, 0), NULL, file_with(NULL, 0), MiB(1), err),
		err);
}

static struct virtio_device *new_balloon(const struct virtio_host *host, struct error *err)
{
	(void)err;
	return driver_stock_balloon(container_of(host, struct driver, host));
}

static struct virtio_device *new_nic(const struct virtio_host *host, struct error *err)
{
	struct virtio_device *nic = net_new(host, err);

	virtio_pause(nic, false);
	return nic;
}

/* Every queue that a device reads. */
static const struct victim {
	struct virtio_device *(*make)(const struct virtio_host *host, struct error *err);
	unsigned queue;
} victims[] = { { new_disk, 0 },    { vsock_new, GUEST_RX }, { vsock_new, GUEST_TX },
		{ new_balloon, 0 }, { new_balloon, 2 },	     { new_nic, 0 },
		{ new_nic, 1 },	    { entropy_new, 0 } };

#define VICTIMS_END (victims + ARRAY_LEN(victims))

static struct driver *new_negotiated(const struct victim *victim)
{
	struct driver *driver = driver_new(QUEUE_SIZE);
	struct error err;

	driver->device = victim->make(&driver->host, &err);
	assert_true(driver_negotiate(driver, driver->device->features));
	return driver;
}

static struct driver *new_live(const struct victim *victim)
{
	struct driver *driver = new_negotiated(victim);

	driver_describe_queues(driver);
	driver_go(driver);
	return driver;
}

/* vsock and the NIC look at their receiving queues only if they have something to say. */
static void provoke(struct driver *driver, const struct victim *victim)
{
	scoped_fd int peer = -1;

	if (victim->make == vsock_new)
		vsock_connect(driver->device, socket_pair(&peer), GUEST_PORT);
	if (victim->make == new_nic) {
		peer = driver_plug_wire(driver);
		assert_true(send(peer, BYTES("no less than an Ethernet header"), 0) > 0);
	}
	driver_write(driver, VIRTIO_MMIO_QUEUE_NOTIFY, victim->queue);
	driver_run(driver);
}

/* A request that suits every victim: a header of zeros, and room for an answer. */
static void add_harmless(struct ring *ring)
{
	static const struct buffer parts[] = { { MiB(1), 64, false }, { MiB(2), 64, true } };

	ring_add(ring, parts, ARRAY_LEN(parts));
}

static void expect_fault(struct driver *driver, const struct victim *victim, const char *reason)
{
	struct ring *ring = &driver->ring[victim->queue];

	provoke(driver, victim);
	assert_contains(driver_ending(driver), reason);
	assert_int_equal(driver->report.end, VMM_END_GUEST);

	add_harmless(ring);
	driver_go(driver);
	provoke(driver, victim);
	assert_int_equal(ring->vring.used->idx, 0);
}

/* The descriptors stand at the start of the table, and the chain begins with the first. */
static void expect_chain_is_a_fault(const struct vring_desc *chain, size_t count,
				    const char *reason)
{
	for (const struct victim *victim = victims; victim < VICTIMS_END; victim++) {
		scoped(driver) *driver = new_live(victim);
		struct ring *ring = &driver->ring[victim->queue];

		memcpy(ring->vring.desc, chain, count * sizeof(*chain));
		ring_publish(ring, 0);
		expect_fault(driver, victim, reason);
	}
}

static void chain_that_loops_ends_the_vm(NO_STATE)
{
	enum { NEXT = VRING_DESC_F_NEXT, BOTH = NEXT | VRING_DESC_F_WRITE };
	static const struct vring_desc to_itself[] = { { 0, 64, NEXT, 0 } };
	static const struct vring_desc of_nothing[] = { { 0, 0, NEXT, 1 }, { 0, 0, NEXT, 0 } };
	static const struct vring_desc in_its_tail[] = { { 0, 64, NEXT, 1 }, { 0, 64, BOTH, 1 } };

	expect_chain_is_a_fault(to_itself, 1, "loops");
	expect_chain_is_a_fault(of_nothing, 2, "loops");
	expect_chain_is_a_fault(in_its_tail, 2, "loops");
}

static void overlong_chain_ends_the_vm(NO_STATE)
{
	struct vring_desc chain[SPAN_PIECES_MAX + 1] = { 0 };

	for (uint16_t i = 0; i < SPAN_PIECES_MAX; i++)
		chain[i] = (struct vring_desc){ 0, 64, VRING_DESC_F_NEXT, i + 1 };
	expect_chain_is_a_fault(chain, ARRAY_LEN(chain), "too long");
}

static void buffer_that_wraps_or_leaves_ram_ends_the_vm(NO_STATE)
{
	static const struct vring_desc wrong[] = {
		{ .addr = UINT64_MAX - 31, .len = 64 },
		{ .addr = 1, .len = UINT32_MAX },
		{ .addr = DRIVER_HOLE_START - 63, .len = 64 },
		{ .addr = DRIVER_HOLE_END - 1, .len = 64 },
		{ .addr = DRIVER_RAM_END - 63, .len = 64, .flags = VRING_DESC_F_WRITE },
		{ .addr = DRIVER_RAM_END, .len = 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		expect_chain_is_a_fault(&wrong[i], 1, "outside RAM");
}

static void chain_of_the_wrong_form_ends_the_vm(NO_STATE)
{
	static const struct vring_desc astray = { 0, 64, VRING_DESC_F_NEXT, QUEUE_SIZE };
	static const struct vring_desc indirect = { 0, 64, VRING_DESC_F_INDIRECT, 0 };
	static const struct vring_desc backwards[] = {
		{ 0, 64, VRING_DESC_F_NEXT | VRING_DESC_F_WRITE, 1 }, { 0, 64, 0, 0 }
	};

	expect_chain_is_a_fault(&astray, 1, "out of range");
	expect_chain_is_a_fault(&indirect, 1, "indirect");
	expect_chain_is_a_fault(backwards, 2, "follows a writable");
}

static void ring_that_names_no_descriptor_or_too_many_ends_the_vm(NO_STATE)
{
	for (const struct victim *victim = victims; victim < VICTIMS_END; victim++) {
		scoped(driver) *astray = new_live(victim);
		scoped(driver) *ahead = new_live(victim);
		scoped(driver) *behind = new_live(victim);

		ring_publish(&astray->ring[victim->queue], QUEUE_SIZE);
		expect_fault(astray, victim, "out of range");
		ahead->ring[victim->queue].vring.avail->idx = QUEUE_SIZE + 1;
		expect_fault(ahead, victim, "more requests");
		behind->ring[victim->queue].vring.avail->idx = UINT16_MAX - 1;
		expect_fault(behind, victim, "more requests");
	}
}

static void ring_that_can_never_hold_a_frame_ends_the_vm(NO_STATE)
{
	static const char frame[QUEUE_SIZE * 16];
	scoped(driver) *driver = new_live(&victims[5]);
	scoped_fd int peer = driver_plug_wire(driver);

	for (int i = 0; i < QUEUE_SIZE; i++)
		ring_add(driver->ring, &(struct buffer){ 0, 16, true }, 1);
	assert_int_equal(send(peer, frame, sizeof(frame), 0), sizeof(frame));
	driver_run(driver);
	assert_contains(driver_ending(driver), "too small for one frame");
	assert_int_equal(driver->ring->vring.used->idx, 0);
}

static void request_too_small_for_its_device_ends_the_vm(NO_STATE)
{
	static const struct {
		const struct victim *victim;
		struct buffer only;
		const char *reason;
	} wrong[] = {
		{ &victims[0], { 0, sizeof(struct virtio_blk_outhdr), false }, "lacks" },
		{ &victims[0], { 0, 100, true }, "lacks" },
		{ &victims[1], { 0, sizeof(struct virtio_vsock_hdr), true }, "too small" },
		{ &victims[1], { 0, 100, false }, "too small" },
		{ &victims[2], { 0, sizeof(struct virtio_vsock_hdr) - 1, false }, "cut short" },
		{ &victims[2], { 100, 100, false }, "cut short" }, /* of what its header claims */
		{ &victims[5], { 0, 11, true }, "too small" },
		{ &victims[5], { 0, 100, false }, "too small" },
		{ &victims[6], { 0, 11, false }, "lacks" },
	};

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
		scoped(driver) *driver = new_live(wrong[i].victim);

		memset(driver_view(driver, 100, 100), UINT8_MAX, 100);
		ring_add(&driver->ring[wrong[i].victim->queue], &wrong[i].only, 1);
		expect_fault(driver, wrong[i].victim, wrong[i].reason);
	}
}

static const struct setting {
	uint64_t offset;
	uint32_t value;
	const char *reason;
} impossible_settings[] = {
	{ VIRTIO_MMIO_QUEUE_READY, 0, "not set up" },
	{ VIRTIO_MMIO_QUEUE_NUM, 0, "size" },
	{ VIRTIO_MMIO_QUEUE_NUM, 100, "size" },
	{ VIRTIO_MMIO_QUEUE_NUM, 2 * VIRTQ_SIZE_MAX, "size" },
	{ VIRTIO_MMIO_QUEUE_NUM, 0x10000 + QUEUE_SIZE, "size" },
	{ VIRTIO_MMIO_QUEUE_DESC_LOW, 8, "misaligned" },
	{ VIRTIO_MMIO_QUEUE_AVAIL_LOW, 1, "misaligned" },
	{ VIRTIO_MMIO_QUEUE_USED_LOW, 2, "misaligned" },
	{ VIRTIO_MMIO_QUEUE_DESC_HIGH, UINT32_MAX, "outside RAM" },

	/* Only the event index at the end of each is outside. */
	{ VIRTIO_MMIO_QUEUE_AVAIL_LOW, (uint32_t)DRIVER_RAM_END - 4 - 2 * QUEUE_SIZE,
	  "outside RAM" },
	{ VIRTIO_MMIO_QUEUE_USED_LOW, (uint32_t)DRIVER_RAM_END - 4 - 8 * QUEUE_SIZE,
	  "outside RAM" },
};

static void apply(struct driver *driver, unsigned queue, const struct setting *setting)
{
	driver_write(driver, VIRTIO_MMIO_QUEUE_SEL, queue);
	driver_write(driver, setting->offset, setting->value);
}

static void impossible_queue_ends_the_vm_at_driver_ok(NO_STATE)
{
	for (const struct victim *victim = victims; victim < VICTIMS_END; victim++)
		for (size_t i = 0; i < ARRAY_LEN(impossible_settings); i++) {
			scoped(driver) *driver = new_negotiated(victim);

			driver_describe_queues(driver);
			apply(driver, victim->queue, &impossible_settings[i]);
			driver_go(driver);
			expect_fault(driver, victim, impossible_settings[i].reason);
		}
}

static void queue_changed_after_driver_ok_stays_as_it_was(NO_STATE)
{
	for (const struct victim *victim = victims; victim < VICTIMS_END; victim++) {
		scoped(driver) *driver = new_live(victim);
		struct ring *ring = &driver->ring[victim->queue];

		for (size_t i = 0; i < ARRAY_LEN(impossible_settings); i++) {
			apply(driver, victim->queue, &impossible_settings[i]);
			apply(driver, VIRTIO_QUEUES_MAX, &impossible_settings[i]);
		}
		driver_write(driver, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_ACKNOWLEDGE);
		driver_go(driver);
		assert_memory_equal(&driver->device->queue[victim->queue].state, &ring->settings,
				    sizeof(ring->settings));
		add_harmless(ring);
		provoke(driver, victim);
		assert_int_equal(ring->vring.used->idx, 1);
	}
}

/* With the used ring on top of the available one, each answer announces more requests. */
static void queue_that_feeds_itself_leaves_the_loop_its_turns(NO_STATE)
{
	scoped(driver) *driver = new_negotiated(&victims[2]);
	struct ring *ring = &driver->ring[GUEST_TX];

	ring->settings.used_addr = ring->settings.avail_addr;
	driver_describe_queues(driver);
	driver_go(driver);
	add_harmless(ring);
	driver->device->queue[GUEST_TX].state.next_used = 1;
	for (unsigned turn = 1; turn <= 10; turn++) {
		driver_wait(driver);
		assert_int_equal(ring->vring.avail->idx, 1 + turn * VIRTIO_WORK_BUDGET);
	}
}

static void put(struct vsock_guest *guest, struct virtio_vsock_hdr header, uint64_t pattern_offset)
{
	assert_true(vsock_guest_put(guest, &header, pattern_offset));
	vsock_guest_run(guest);
}

static void expect_others_still_work(struct vsock_guest *guest)
{
	struct connection *other = vsock_guest_connect(guest, GUEST_PORT);

	guest_send(other, 10);
	vsock_guest_run(guest);
	assert_int_equal(host_receive(other, SIZE_MAX), 10);
	assert_string_equal(driver_ending(guest->driver), "");
}

static void sending_past_the_credit_resets_only_that_connection(NO_STATE)
{
	scoped(vsock_guest) *guest = vsock_guest_new();
	struct connection *greedy = vsock_guest_connect(guest, GUEST_PORT);
	struct virtio_vsock_hdr header = guest_header(greedy, VIRTIO_VSOCK_OP_RW);

	for (header.len = GUEST_PACKET_MAX; !greedy->was_reset; greedy->sent += header.len) {
		assert_true(greedy->sent - greedy->peer_forwarded <= 2 * VSOCK_WINDOW);
		put(guest, header, greedy->sent);
	}
	while (host_receive(greedy, SIZE_MAX) > 0)
		vsock_guest_run(guest);
	assert_true(greedy->host_saw_end);
	assert_int_equal(greedy->host_received, greedy->sent - header.len);
	expect_others_still_work(guest);
}

static void lies_about_credit_get_the_guest_nothing(NO_STATE)
{
	static const struct {
		uint32_t window, forwarded;
	} lies[] = { { 0, 100 },
		     { 50, 0 },
		     { KiB(256), 101 },
		     { KiB(256), INT32_MAX },
		     { UINT32_MAX, 101 } };
	scoped(vsock_guest) *guest = vsock_guest_new();

	for (size_t i = 0; i < ARRAY_LEN(lies); i++) {
		struct connection *liar = vsock_guest_connect(guest, GUEST_PORT);
		struct virtio_vsock_hdr header = guest_header(liar, VIRTIO_VSOCK_OP_CREDIT_UPDATE);

		host_send(liar, 100);
		vsock_guest_run(guest);
		header.buf_alloc = lies[i].window;
		header.fwd_cnt = lies[i].forwarded;
		put(guest, header, 0);
		host_send(liar, 100);
		vsock_guest_run(guest);
		assert_int_equal(liar->received, 100);
	}
	expect_others_still_work(guest);
}

static void packet_out_of_turn_resets_its_connection(NO_STATE)
{
	static const unsigned wrong[] = { VIRTIO_VSOCK_OP_INVALID, VIRTIO_VSOCK_OP_REQUEST,
					  VIRTIO_VSOCK_OP_RESPONSE, VIRTIO_VSOCK_OP_RW,
					  UINT16_MAX };
	scoped(vsock_guest) *guest = vsock_guest_new();

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
		struct connection *connection = vsock_guest_connect(guest, GUEST_PORT);

		guest_say(connection, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
		guest_say(connection, (enum virtio_vsock_op)wrong[i], 0);
		assert_true(connection->was_reset && fd_shows(connection->fd, POLLHUP));
	}
	expect_others_still_work(guest);
}

static void packet_with_a_forged_address_or_type_is_dropped(NO_STATE)
{
	scoped(vsock_guest) *guest = vsock_guest_new();
	struct connection *connection = vsock_guest_connect(guest, GUEST_PORT);
	struct virtio_vsock_hdr reset = guest_header(connection, VIRTIO_VSOCK_OP_RST);
	struct virtio_vsock_hdr forged[] = { reset, reset, reset };

	forged[0].src_cid += BIT(32);
	forged[1].dst_cid = VSOCK_GUEST_CID;
	forged[2].type = VIRTIO_VSOCK_TYPE_SEQPACKET;
	for (size_t i = 0; i < ARRAY_LEN(forged); i++)
		put(guest, forged[i], 0);
	assert_false(fd_shows(connection->fd, POLLHUP));
}

static void flood_of_strays_waits_until_the_guest_takes_its_resets(NO_STATE)
{
	scoped(vsock_guest) *guest = vsock_guest_new();

	guest->appetite = 0;

	unsigned sent = vsock_guest_flood(guest, 10000), taken = guest->packets_taken;

	assert_true(sent < 10000);
	guest->appetite = 1;
	vsock_guest_run(guest);
	assert_int_equal(guest->packets_taken, taken + 1);
	guest->appetite = SIZE_MAX;
	vsock_guest_run(guest);
	assert_int_equal(guest->stray_resets, sent);
	expect_others_still_work(guest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chain_that_loops_ends_the_vm),
		cmocka_unit_test(overlong_chain_ends_the_vm),
		cmocka_unit_test(buffer_that_wraps_or_leaves_ram_ends_the_vm),
		cmocka_unit_test(chain_of_the_wrong_form_ends_the_vm),
		cmocka_unit_test(ring_that_names_no_descriptor_or_too_many_ends_the_vm),
		cmocka_unit_test(ring_that_can_never_hold_a_frame_ends_the_vm),
		cmocka_unit_test(request_too_small_for_its_device_ends_the_vm),
		cmocka_unit_test(impossible_queue_ends_the_vm_at_driver_ok),
		cmocka_unit_test(queue_changed_after_driver_ok_stays_as_it_was),
		cmocka_unit_test(queue_that_feeds_itself_leaves_the_loop_its_turns),
		cmocka_unit_test(sending_past_the_credit_resets_only_that_connection),
		cmocka_unit_test(lies_about_credit_get_the_guest_nothing),
		cmocka_unit_test(packet_out_of_turn_resets_its_connection),
		cmocka_unit_test(packet_with_a_forged_address_or_type_is_dropped),
		cmocka_unit_test(flood_of_strays_waits_until_the_guest_takes_its_resets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
