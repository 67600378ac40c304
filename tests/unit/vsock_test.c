/* The vsock device between real sockets and a guest that keeps the rules. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/unit/test.h"
#include "tests/unit/vsock_guest.h"

#define SHUTDOWN_BOTH (VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND)

typedef size_t mover(struct connection *connection, size_t limit);

static int set_up(void **state)
{
	*state = vsock_guest_new();
	return 0;
}

static int tear_down(void **state)
{
	struct vsock_guest *guest = *state;

	assert_string_equal(driver_ending(guest->driver), "");
	vsock_guest_free(guest);
	return 0;
}

/* Sends or receives until that is stuck, and returns how much it moved. */
static size_t exhaust(struct connection *connection, mover *move)
{
	size_t total = 0, step;

	do {
		vsock_guest_run(connection->guest);
		total += step = move(connection, SIZE_MAX);
	} while (step > 0);
	return total;
}

/* Every round must get somewhere, since nothing here waits for time to pass. */
static void transfer(struct connection *connection, mover *sender, mover *receiver, size_t total)
{
	for (size_t sent = 0, received = 0; received < total;) {
		size_t before = sent + received;

		sent += sender(connection, total - sent);
		received += exhaust(connection, receiver);
		assert_true(sent + received > before);
	}
}

static void transfer_both_ways(struct connection *connection, size_t total)
{
	transfer(connection, host_send, guest_receive, total);
	transfer(connection, guest_send, host_receive, total);
}

static void expect_host_gets_all_then_the_end(struct connection *connection)
{
	exhaust(connection, host_receive);
	assert_int_equal(connection->host_received, connection->sent);
	assert_true(connection->host_saw_end);
}

static void bytes_arrive_whole_both_ways(void **state)
{
	transfer_both_ways(vsock_guest_connect(*state, GUEST_PORT), MiB(2) + 1);
}

static void bytes_written_before_the_guest_accepts_arrive(void **state)
{
	struct vsock_guest *guest = *state;
	struct connection *connection = NEW(struct connection);

	*connection = (struct connection){ .guest = guest, .window = guest->window };
	guest->connection[guest->connection_count++] = connection;
	vsock_connect(guest->driver->device, socket_pair(&connection->fd), GUEST_PORT);
	host_send(connection, 100);
	close_fd(&connection->fd);
	assert_int_equal(exhaust(connection, guest_receive), 100);
	assert_true(connection->was_reset);
}

static void caller_that_gives_up_on_a_silent_guest_frees_its_room(void **state)
{
	struct vsock_guest *guest = *state;
	struct virtio_device *device = guest->driver->device;
	int hasty, patient;

	guest->appetite = 0;
	vsock_connect(device, socket_pair(&hasty), GUEST_PORT);
	close_fd(&hasty);
	vsock_connect(device, socket_pair(&patient), GUEST_PORT);
	vsock_guest_run(guest);
	assert_int_equal(vsock_room(device), VSOCK_CONNECTIONS_MAX - 1);
	close_fd(&patient);
	vsock_guest_run(guest);
	assert_int_equal(vsock_room(device), VSOCK_CONNECTIONS_MAX);
}

static void refusal_closes_the_socket(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT + 1);

	assert_true(fd_shows(connection->fd, POLLHUP));
	assert_false(connection->was_reset);
}

static void guest_that_does_not_read_stops_the_host_at_its_window(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);
	size_t sent = exhaust(connection, host_send);

	assert_int_equal(connection->received, connection->window);
	assert_int_equal(exhaust(connection, guest_receive), sent);
}

static void host_that_does_not_read_stops_the_guest(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);
	size_t sent = exhaust(connection, guest_send);

	assert_int_equal(sent - connection->peer_forwarded, VSOCK_WINDOW);
	assert_int_equal(exhaust(connection, host_receive), sent);
	assert_true(guest_send(connection, SIZE_MAX) > 0);
}

static void tiny_windows_do_not_stall(void **state)
{
	struct vsock_guest *guest = *state;

	for (guest->window = 1; guest->window < 1000; guest->window *= 3)
		transfer_both_ways(vsock_guest_connect(guest, GUEST_PORT), 20 * guest->window);
}

static void request_for_credit_is_answered_once(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);

	guest_send(connection, 10);
	guest_say(connection, VIRTIO_VSOCK_OP_CREDIT_REQUEST, 0);
	assert_int_equal(connection->credit_updates, 1);
	assert_int_equal(connection->peer_forwarded, 10);
}

static void half_close_by_the_host_leaves_the_other_direction_open(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);
	size_t sent = exhaust(connection, host_send);

	shutdown(connection->fd, SHUT_WR);
	assert_int_equal(exhaust(connection, guest_receive), sent);
	assert_int_equal(connection->peer_shutdown, VIRTIO_VSOCK_SHUTDOWN_SEND);
	transfer(connection, guest_send, host_receive, MiB(1));
	assert_false(connection->was_reset);
}

static void half_close_by_the_guest_leaves_the_other_direction_open(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);

	exhaust(connection, guest_send);
	guest_say(connection, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
	expect_host_gets_all_then_the_end(connection);
	transfer(connection, host_send, guest_receive, MiB(1));
	assert_false(connection->was_reset);
}

static void two_half_closes_lose_nothing_and_end_the_connection(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);
	size_t sent = exhaust(connection, host_send);

	exhaust(connection, guest_send);
	shutdown(connection->fd, SHUT_WR);
	guest_say(connection, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
	expect_host_gets_all_then_the_end(connection);
	assert_int_equal(exhaust(connection, guest_receive), sent);
	assert_true(connection->was_reset);
}

/* A writer that waits in poll() is woken only by room, or by a hang-up in both directions. */
static void expect_stuck_writer_is_told(struct vsock_guest *guest, enum virtio_vsock_op op,
					uint32_t flags)
{
	struct connection *connection = vsock_guest_connect(guest, GUEST_PORT);

	exhaust(connection, guest_send);
	exhaust(connection, host_send);
	assert_false(fd_shows(connection->fd, POLLOUT));
	guest_say(connection, op, flags);
	assert_true(fd_shows(connection->fd, POLLOUT));
	assert_int_equal(host_send(connection, 1), 0);
	assert_int_equal(errno, EPIPE);
	assert_int_equal(exhaust(connection, host_receive), connection->sent);
}

static void stuck_writer_learns_that_the_guest_reads_no_more(void **state)
{
	expect_stuck_writer_is_told(*state, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_RCV);
	expect_stuck_writer_is_told(*state, VIRTIO_VSOCK_OP_SHUTDOWN, SHUTDOWN_BOTH);
	expect_stuck_writer_is_told(*state, VIRTIO_VSOCK_OP_RST, 0);
}

static void close_by_the_guest_is_acknowledged_and_its_backlog_delivered(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);

	exhaust(connection, guest_send);
	guest_say(connection, VIRTIO_VSOCK_OP_SHUTDOWN, SHUTDOWN_BOTH);
	assert_true(connection->was_reset);
	expect_host_gets_all_then_the_end(connection);
}

static void reset_by_the_guest_is_not_answered_and_its_backlog_delivered(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);

	exhaust(connection, guest_send);
	guest_say(connection, VIRTIO_VSOCK_OP_RST, 0);
	expect_host_gets_all_then_the_end(connection);
	assert_false(connection->was_reset);
}

static void close_by_the_host_comes_after_its_backlog(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);
	size_t sent = exhaust(connection, host_send);

	close_fd(&connection->fd);
	assert_int_equal(exhaust(connection, guest_receive), sent);
	assert_true(connection->was_reset);
}

static void close_by_the_host_frees_a_guest_that_is_stuck_writing(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);

	exhaust(connection, guest_send);
	close_fd(&connection->fd);
	vsock_guest_run(*state);
	assert_true(connection->was_reset);
}

static void stalled_stream_holds_up_no_other(void **state)
{
	struct connection *stalled = vsock_guest_connect(*state, GUEST_PORT);

	exhaust(stalled, host_send);
	exhaust(stalled, guest_send);
	for (int i = 0; i < 20; i++)
		transfer_both_ways(vsock_guest_connect(*state, GUEST_PORT), KiB(300));
	assert_int_equal(exhaust(stalled, guest_receive), stalled->host_sent);
	assert_int_equal(exhaust(stalled, host_receive), stalled->sent);
}

static void streams_take_turns_when_buffers_are_scarce(void **state)
{
	struct vsock_guest *guest = *state;
	struct connection *busy = vsock_guest_connect(guest, GUEST_PORT);
	struct connection *quiet = vsock_guest_connect(guest, GUEST_PORT);

	guest->appetite = 0;
	vsock_guest_flood(guest, VIRTQ_SIZE_MAX); /* the answers take every buffer */
	exhaust(busy, host_send);
	host_send(quiet, 1);
	vsock_guest_run(guest);
	guest->appetite = VIRTQ_SIZE_MAX + 3;
	vsock_guest_run(guest);
	assert_true(busy->received > 0 && quiet->received == 1);
}

static void connections_are_limited_and_their_room_reused(void **state)
{
	struct vsock_guest *guest = *state;
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	for (int i = 0; i < VSOCK_CONNECTIONS_MAX; i++)
		assert_false(fd_shows(vsock_guest_connect(guest, GUEST_PORT)->fd, POLLHUP));
	assert_true(fd_shows(vsock_guest_connect(guest, GUEST_PORT)->fd, POLLHUP));

	close_fd(&guest->connection[0]->fd);
	vsock_guest_run(guest);
	transfer_both_ways(vsock_guest_connect(guest, GUEST_PORT), 100);
}

static void strays_are_reset_unless_they_are_resets(void **state)
{
	struct vsock_guest *guest = *state;
	struct connection stray = { .guest = guest, .host_port = 77 };

	guest_say(&stray, VIRTIO_VSOCK_OP_RST, 0);
	assert_int_equal(guest->stray_resets, 0);
	guest_say(&stray, VIRTIO_VSOCK_OP_REQUEST, 0);
	guest_say(&stray, VIRTIO_VSOCK_OP_RW, 0);
	assert_int_equal(guest->stray_resets, 2);
	assert_int_equal(guest->last_stray.src_port, 77);
	assert_int_equal(guest->last_stray.dst_port, GUEST_PORT);
}

static void clone_resets_old_connections_and_takes_new_ones(void **state)
{
	struct connection *old = vsock_guest_connect(*state, GUEST_PORT);

	transfer_both_ways(old, KiB(100));
	vsock_guest_move_to_clone(*state);

	struct connection *fresh = vsock_guest_connect(*state, GUEST_PORT);

	assert_true(old->was_reset);
	assert_int_not_equal(fresh->host_port, old->host_port);
	transfer_both_ways(fresh, KiB(300));
}

static void clone_gets_the_interrupt_that_was_on_its_way(void **state)
{
	struct connection *connection = vsock_guest_connect(*state, GUEST_PORT);

	host_send(connection, 100);
	driver_run(connection->guest->driver);
	vsock_guest_move_to_clone(*state);
	assert_int_equal(exhaust(connection, guest_receive), 100);
}

static void bytes_survive_any_order_of_events(void **state)
{
	static mover *const moves[] = { host_send, host_receive, guest_send, guest_receive };
	struct vsock_guest *guest = *state;
	struct connection *all[6];
	uint64_t seed = 1;

	for (size_t i = 0; i < ARRAY_LEN(all); i++) {
		guest->window = 1 + random_below(&seed, KiB(1) << 2 * i);
		all[i] = vsock_guest_connect(guest, GUEST_PORT);
	}
	for (int step = 0; step < 20000; step++) {
		struct connection *connection = all[random_below(&seed, ARRAY_LEN(all))];
		mover *move = moves[random_below(&seed, ARRAY_LEN(moves))];

		move(connection, 1 + random_below(&seed, BIT(random_below(&seed, 18))));
		if (random_below(&seed, 8) == 0)
			vsock_guest_run(guest);
	}
	for (size_t i = 0; i < ARRAY_LEN(all); i++) {
		exhaust(all[i], host_receive);
		exhaust(all[i], guest_receive);
		exhaust(all[i], guest_receive); /* in case the first only renewed the credit */
		assert_true(all[i]->sent > 0 && all[i]->host_sent > 0);
		assert_int_equal(all[i]->host_received, all[i]->sent);
		assert_int_equal(all[i]->consumed, all[i]->host_sent);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bytes_arrive_whole_both_ways),
		TEST(bytes_written_before_the_guest_accepts_arrive),
		TEST(caller_that_gives_up_on_a_silent_guest_frees_its_room),
		TEST(refusal_closes_the_socket),
		TEST(guest_that_does_not_read_stops_the_host_at_its_window),
		TEST(host_that_does_not_read_stops_the_guest),
		TEST(tiny_windows_do_not_stall),
		TEST(request_for_credit_is_answered_once),
		TEST(half_close_by_the_host_leaves_the_other_direction_open),
		TEST(half_close_by_the_guest_leaves_the_other_direction_open),
		TEST(two_half_closes_lose_nothing_and_end_the_connection),
		TEST(stuck_writer_learns_that_the_guest_reads_no_more),
		TEST(close_by_the_guest_is_acknowledged_and_its_backlog_delivered),
		TEST(reset_by_the_guest_is_not_answered_and_its_backlog_delivered),
		TEST(close_by_the_host_comes_after_its_backlog),
		TEST(close_by_the_host_frees_a_guest_that_is_stuck_writing),
		TEST(stalled_stream_holds_up_no_other),
		TEST(streams_take_turns_when_buffers_are_scarce),
		TEST(connections_are_limited_and_their_room_reused),
		TEST(strays_are_reset_unless_they_are_resets),
		TEST(clone_resets_old_connections_and_takes_new_ones),
		TEST(clone_gets_the_interrupt_that_was_on_its_way),
		TEST(bytes_survive_any_order_of_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
