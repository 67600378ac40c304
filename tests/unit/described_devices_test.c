/* What only a described VM has: entropy, a balloon with a target, a TAP, and a vsock that dials. */
#include <linux/virtio_balloon.h>
#include <linux/virtio_net.h>
#include <linux/virtio_vsock.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/unix.h"
#include "tests/unit/driver.h"
#include "tests/unit/test.h"
#include "vmm/virtio/balloon.h"
#include "vmm/virtio/entropy.h"
#include "vmm/virtio/net.h"
#include "vmm/virtio/tap.h"
#include "vmm/virtio/vsock.h"

#define A_YEAR DAYS(365)
#define CID 77

enum { TO_GUEST, FROM_GUEST };
enum { INFLATE, DEFLATE, STATISTICS, REPORTS };

struct rig {
	struct driver *driver;
	int peer; /* of the TAP, or of the vsock's line */
	struct error err;
};

static int set_up(void **state)
{
	struct rig *rig = NEW(struct rig);

	*rig = (struct rig){ driver_new(VIRTQ_SIZE_MAX), .peer = -1 };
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

static void start(struct rig *rig, struct virtio_device *device)
{
	assert_non_null(device);
	rig->driver->device = device;
	virtio_pause(device, false);
	driver_restart(rig->driver, device->features);
}

/*
 * Queues `bytes` for the device to read or, if they are NULL, room for it to write. Returns that.
 */
static void *offer(struct rig *rig, unsigned queue, const void *bytes, size_t len)
{
	struct buffer buffer = { driver_alloc(rig->driver, len), (uint32_t)len, !bytes };
	void *view = driver_view(rig->driver, buffer.addr, len);

	if (bytes)
		memcpy(view, bytes, len);
	ring_add(&rig->driver->ring[queue], &buffer, 1);
	driver_kick(rig->driver, queue);
	driver_run(rig->driver);
	return view;
}

/* How much the device wrote in the next buffer that it gave back, or -1. */
static int64_t take_used(struct rig *rig, unsigned queue)
{
	struct vring_used_elem used;

	driver_run(rig->driver);
	return ring_take(&rig->driver->ring[queue], &used) ? (int64_t)used.len : -1;
}

/* Entropy. */

static void entropy_fills_a_buffer_up_to_its_bound_and_within_its_limit(void **state)
{
	struct rig *rig = *state;
	struct vmm_device limits = { .limit.bytes = { 100, 0, A_YEAR } };

	start(rig, entropy_new(&rig->driver->host, &rig->err));
	assert_true(virtio_limit(rig->driver->device, &limits, &rig->err));

	uint8_t *small = offer(rig, 0, NULL, 32), *large = offer(rig, 0, NULL, MiB(1));

	offer(rig, 0, NULL, 32);
	assert_int_equal(take_used(rig, 0), 32);
	assert_int_equal(take_used(rig, 0), ENTROPY_REQUEST_BYTES);
	assert_int_equal(take_used(rig, 0), -1);
	assert_memory_not_equal(small, large, 32);
	assert_false(all_zero(large + ENTROPY_REQUEST_BYTES - 32, 32));
	assert_true(all_zero(large + ENTROPY_REQUEST_BYTES, KiB(4)));
}

/* The balloon. */

static const struct vmm_balloon full_balloon = { 2, true, true, 1 };

static void start_balloon(struct rig *rig)
{
	start(rig, balloon_new(&rig->driver->host, &rig->driver->delta, &full_balloon, &rig->err));
}

static void inflating_frees_the_pages_named_and_no_others(void **state)
{
	static const uint32_t pages[] = { 1003, 1001, 1002, 1005, 1005, UINT32_MAX, 0x80000 };
	struct rig *rig = *state;
	uint8_t *ram = driver_view(rig->driver, 1000 * GUEST_PAGE, 7 * GUEST_PAGE);

	start_balloon(rig);
	memset(ram, 1, 7 * GUEST_PAGE);
	offer(rig, DEFLATE, &(uint32_t){ 1000 }, sizeof(uint32_t));
	offer(rig, INFLATE, pages, sizeof(pages));
	assert_true(take_used(rig, DEFLATE) == 0 && take_used(rig, INFLATE) == 0);
	for (size_t page = 0; page < 7; page++)
		assert_int_equal(ram[page * GUEST_PAGE], page == 0 || page == 4 || page == 6);
}

static void balloon_tells_its_target_and_hears_its_size(void **state)
{
	struct rig *rig = *state;
	struct vmm_balloon setting = full_balloon;

	start_balloon(rig);
	assert_true(rig->driver->features & BIT(VIRTIO_BALLOON_F_DEFLATE_ON_OOM));
	assert_int_equal(driver_read(rig->driver, VIRTIO_MMIO_CONFIG), 512);
	setting.target_mib = 4;
	assert_true(balloon_tune(rig->driver->device, &setting, &rig->err));
	assert_int_equal(driver_take_causes(rig->driver), VIRTIO_MMIO_INT_CONFIG);
	driver_write(rig->driver, VIRTIO_MMIO_CONFIG, 1);
	driver_write(rig->driver, VIRTIO_MMIO_CONFIG + 4, 700);

	struct vmm_balloon_statistics told = balloon_statistics(rig->driver->device);

	assert_true(told.target_pages == 1024 && told.actual_pages == 700 && !told.known);
	setting.target_mib = 17;
	assert_false(balloon_tune(rig->driver->device, &setting, &rig->err));
	assert_false(balloon_tune(rig->driver->device, &(struct vmm_balloon){ 0 }, &rig->err));
	assert_contains(rig->err.message, "on or off");
}

static void statistics_are_kept_and_asked_for_again_also_by_a_clone(void **state)
{
	static const struct virtio_balloon_stat stats[] = { { VIRTIO_BALLOON_S_MEMFREE, 42 },
							    { VMM_BALLOON_TAGS, 1 } };
	struct rig *rig = *state;

	start_balloon(rig);
	offer(rig, STATISTICS, stats, sizeof(stats));

	scoped(driver) *original = rig->driver;
	scoped_fd int saved = driver_save(original);
	struct driver *clone = rig->driver = driver_clone(original);

	clone->device = balloon_new(&clone->host, &clone->delta, &full_balloon, &rig->err);
	assert_true(driver_load(clone, saved, &rig->err));
	assert_int_equal(balloon_statistics(clone->device).known, BIT(VIRTIO_BALLOON_S_MEMFREE));
	assert_int_equal(balloon_statistics(clone->device).value[VIRTIO_BALLOON_S_MEMFREE], 42);
	while (take_used(rig, STATISTICS) < 0)
		driver_wait(clone);
}

static void statistics_come_however_often_the_target_changes(void **state)
{
	static const struct virtio_balloon_stat stat = { VIRTIO_BALLOON_S_MEMFREE, 42 };
	struct rig *rig = *state;
	int64_t deadline = now_ms() + PATIENCE;

	start_balloon(rig);
	offer(rig, STATISTICS, &stat, sizeof(stat));
	while (take_used(rig, STATISTICS) < 0) {
		assert_true(now_ms() < deadline);
		assert_true(balloon_tune(rig->driver->device, &full_balloon, &rig->err));
		loop_turn(rig->driver->host.loop, now_ms() + 50);
	}
}

static void queues_follow_the_features_that_the_driver_took(void **state)
{
	struct rig *rig = *state;

	start_balloon(rig);
	offer(rig, REPORTS, NULL, GUEST_PAGE);
	assert_int_equal(take_used(rig, REPORTS), 0);
	driver_restart(rig->driver, DRIVER_FEATURES | BIT(VIRTIO_BALLOON_F_REPORTING));
	offer(rig, STATISTICS, NULL, GUEST_PAGE);
	assert_int_equal(take_used(rig, STATISTICS), 0);
}

/* The TAP. A socket stands in for it, since that too keeps frames apart. */

struct packet {
	struct virtio_net_hdr_v1 header;
	uint8_t frame[3000];
};

static struct packet start_tap(struct rig *rig)
{
	struct packet packet = { .header = { .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
					     .gso_type = VIRTIO_NET_HDR_GSO_TCPV4,
					     .gso_size = 1448 } };
	struct vmm_tap tap = { .mac = { 6, 5, 4, 3, 2, 1 } };
	int end[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, end), 0);
	rig->peer = end[1];
	start(rig, net_new_tap(&rig->driver->host, end[0], &tap, &rig->err));
	pattern_fill(packet.frame, sizeof(packet.frame), 0);
	return packet;
}

static void frames_keep_their_headers_both_ways(void **state)
{
	struct rig *rig = *state;
	struct packet packet = start_tap(rig), got;

	assert_int_equal(driver_read(rig->driver, VIRTIO_MMIO_CONFIG), 0x03040506);
	assert_false(rig->driver->features & BIT(VIRTIO_NET_F_MTU));
	offer(rig, FROM_GUEST, &packet, sizeof(packet));
	assert_int_equal(read(rig->peer, &got, sizeof(got)), sizeof(got));
	assert_memory_equal(&got, &packet, sizeof(got));

	assert_int_equal(write(rig->peer, &packet, sizeof(packet)), sizeof(packet));
	packet.header.num_buffers = 2;

	uint8_t *first = offer(rig, TO_GUEST, NULL, 2048);

	offer(rig, TO_GUEST, NULL, 2048); /* which follows it in memory */
	assert_int_equal(take_used(rig, TO_GUEST), 2048);
	assert_memory_equal(first, &packet, sizeof(packet));
	assert_false(tap_prepare(rig->peer, &rig->err));
}

static void driver_that_merges_no_buffers_loses_only_what_is_too_long(void **state)
{
	struct rig *rig = *state;
	struct packet packet = start_tap(rig);

	driver_restart(rig->driver, DRIVER_FEATURES);
	assert_int_equal(write(rig->peer, &packet, sizeof(packet)), sizeof(packet));
	assert_int_equal(write(rig->peer, &packet, 5), 5);
	assert_int_equal(write(rig->peer, &packet, 100), 100);
	offer(rig, TO_GUEST, NULL, 2048);
	assert_int_equal(take_used(rig, TO_GUEST), 100);
}

static void each_direction_has_a_limit_of_its_own(void **state)
{
	struct rig *rig = *state;
	struct packet packet = start_tap(rig);
	struct vmm_device limits = { .limit.operations = { 1, 0, A_YEAR },
				     .receive_limit.bytes = { 250, 0, A_YEAR } };
	const struct vmm_traffic *traffic = &rig->driver->device->traffic;
	size_t len = sizeof(packet.header) + 100;

	assert_true(virtio_limit(rig->driver->device, &limits, &rig->err));
	for (int i = 0; i < 5; i++) {
		assert_int_equal(write(rig->peer, &packet, len), len);
		offer(rig, TO_GUEST, NULL, 2048);
		offer(rig, FROM_GUEST, &packet, len);
	}
	assert_true(traffic->out_count == 2 && traffic->in_count == 3);
	assert_true(virtio_limit(rig->driver->device, &(struct vmm_device){ 0 }, &rig->err));
	driver_run(rig->driver);
	assert_true(traffic->out_bytes == 500 && traffic->in_bytes == 500);
}

/* vsock. */

static void start_vsock(struct rig *rig)
{
	start(rig,
	      vsock_new_with_line(&rig->driver->host, CID, socket_pair(&rig->peer), &rig->err));
}

static void say(struct rig *rig, struct vmm_dial ports, uint16_t op, const char *text)
{
	struct {
		struct virtio_vsock_hdr header;
		char text[16];
	} packet = { .header = { CID, VSOCK_HOST_CID, ports.guest_port, ports.host_port,
				 (uint32_t)strlen(text), VIRTIO_VSOCK_TYPE_STREAM, op,
				 .buf_alloc = KiB(64) } };

	memcpy(packet.text, text, strlen(text));
	offer(rig, FROM_GUEST, &packet, sizeof(packet));
	assert_int_equal(take_used(rig, FROM_GUEST), 0);
}

static const struct virtio_vsock_hdr *hear(struct rig *rig, uint16_t op)
{
	const struct virtio_vsock_hdr *header = offer(rig, TO_GUEST, NULL, 100);

	assert_true(take_used(rig, TO_GUEST) > 0);
	assert_int_equal(header->op, op);
	assert_int_equal(header->dst_cid, CID);
	return header;
}

static void expect_text(int fd, const char *text)
{
	char got[32] = "";

	assert_int_equal(read(fd, got, sizeof(got) - 1), strlen(text));
	assert_string_equal(got, text);
}

static void dial(struct rig *rig, struct vmm_dial ports)
{
	struct vmm_dial asked;

	say(rig, ports, VIRTIO_VSOCK_OP_REQUEST, "");
	assert_int_equal(read(rig->peer, &asked, sizeof(asked)), sizeof(asked));
	assert_memory_equal(&asked, &ports, sizeof(ports));
}

/* Returns the host's end. */
static int pick_up(struct rig *rig, struct vmm_dial ports)
{
	int host;
	scoped_fds fds = { 1, { socket_pair(&host) } };

	assert_true(unix_send(rig->peer, &ports, sizeof(ports), &fds, &rig->err));
	driver_run(rig->driver);
	return host;
}

static void dials_are_answered_in_any_order_and_carry_bytes(void **state)
{
	struct rig *rig = *state;
	struct vmm_dial refused = { 80, 1000 }, taken = { 80, 1001 };

	start_vsock(rig);
	dial(rig, refused);
	dial(rig, taken);

	scoped_fd int host = pick_up(rig, taken);

	assert_int_equal(write(host, "hi", 2), 2);
	assert_int_equal(hear(rig, VIRTIO_VSOCK_OP_RESPONSE)->dst_port, taken.guest_port);
	assert_string_equal((const char *)(hear(rig, VIRTIO_VSOCK_OP_RW) + 1), "hi");
	say(rig, taken, VIRTIO_VSOCK_OP_RW, "hello");
	expect_text(host, "hello");
	assert_true(unix_send(rig->peer, &refused, sizeof(refused), NULL, &rig->err));
	assert_int_equal(hear(rig, VIRTIO_VSOCK_OP_RST)->dst_port, refused.guest_port);
}

static void answer_to_a_guest_that_gave_up_or_spoke_too_soon_is_hung_up_on(void **state)
{
	static const uint16_t ops[] = { VIRTIO_VSOCK_OP_RST, VIRTIO_VSOCK_OP_RW,
					VIRTIO_VSOCK_OP_RESPONSE };
	struct rig *rig = *state;

	start_vsock(rig);
	for (uint32_t i = 0; i < ARRAY_LEN(ops); i++) {
		struct vmm_dial ports = { 80, i };

		dial(rig, ports);
		say(rig, ports, ops[i], "x");

		scoped_fd int host = pick_up(rig, ports);

		expect_text(host, "");
	}
}

static void dials_that_nobody_reads_are_bounded_and_then_reset(void **state)
{
	struct rig *rig = *state;
	uint32_t port = 0;

	start_vsock(rig);
	offer(rig, TO_GUEST, NULL, 100);
	while (take_used(rig, TO_GUEST) < 0 && port <= VSOCK_CONNECTIONS_MAX + 1)
		say(rig, (struct vmm_dial){ 80, port++ }, VIRTIO_VSOCK_OP_REQUEST, "");
	assert_in_range(port, 2, VSOCK_CONNECTIONS_MAX + 1);
	close_fd(&rig->peer);
	say(rig, (struct vmm_dial){ 81, 0 }, VIRTIO_VSOCK_OP_REQUEST, "");
	assert_int_equal(hear(rig, VIRTIO_VSOCK_OP_RST)->src_port, 81);
}

static void client_is_greeted_when_the_guest_accepts_and_cut_off_by_a_reset(void **state)
{
	struct rig *rig = *state;
	scoped_fd int client = -1;

	start_vsock(rig);
	vsock_join(rig->driver->device, socket_pair(&client), 52);

	struct vmm_dial ports = { hear(rig, VIRTIO_VSOCK_OP_REQUEST)->src_port, 52 };

	assert_false(fd_shows(client, POLLIN));
	say(rig, ports, VIRTIO_VSOCK_OP_RESPONSE, "");
	say(rig, ports, VIRTIO_VSOCK_OP_RW, "first");
	expect_text(client, "OK 1073741824\nfirst");
	driver_restart(rig->driver, DRIVER_FEATURES);
	expect_text(client, "");
	dial(rig, ports);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(entropy_fills_a_buffer_up_to_its_bound_and_within_its_limit),
		TEST(inflating_frees_the_pages_named_and_no_others),
		TEST(balloon_tells_its_target_and_hears_its_size),
		TEST(statistics_are_kept_and_asked_for_again_also_by_a_clone),
		TEST(statistics_come_however_often_the_target_changes),
		TEST(queues_follow_the_features_that_the_driver_took),
		TEST(frames_keep_their_headers_both_ways),
		TEST(driver_that_merges_no_buffers_loses_only_what_is_too_long),
		TEST(each_direction_has_a_limit_of_its_own),
		TEST(dials_are_answered_in_any_order_and_carry_bytes),
		TEST(answer_to_a_guest_that_gave_up_or_spoke_too_soon_is_hung_up_on),
		TEST(dials_that_nobody_reads_are_bounded_and_then_reset),
		TEST(client_is_greeted_when_the_guest_accepts_and_cut_off_by_a_reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
