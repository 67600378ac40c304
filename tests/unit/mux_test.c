/* Both ends of a mux in one thread, which runs them in turn whenever a test has to wait. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/io.h"
#include "emulated-host/mux/mux.h"
#include "emulated-host/mux/stream.h"

#undef fail
#include <cmocka.h>

#define PATIENCE SECONDS(20)
#define QUIET_ROUNDS 50 /* with no timer running, far more than anything in flight needs */

/*
 * So small that all that can be stuck fits one socket, as far as an ordinary user may enlarge it.
 */
#define SOCKET_BYTES KiB(16)

enum service { WORKING, REFUSING, BUSY };

struct rig {
	struct mux *outer;
	struct mux *inner;
	int server; /* the server's end of the latest connection, until a test takes it */
	int busy_answers;
	uint32_t kind;
	struct buf messages;
};

struct connection {
	int client;
	int server;
};

#define RUN_UNTIL(rig, condition) \
	for (int64_t deadline = now_ms() + PATIENCE; !(condition); run_both(rig)) \
	assert_true(now_ms() < deadline)

static void run_both(struct rig *rig)
{
	struct error err;

	assert_true(mux_run(rig->outer, NULL, 0, 0, &err));
	assert_true(mux_run(rig->inner, NULL, 0, 0, &err));
}

/* Returns one end, and puts the other in `*other`. */
static int make_pair(int *other)
{
	int size = SOCKET_BYTES;
	int ends[2];

	assert_return_code(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), errno);
	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	*other = ends[1];
	return ends[0];
}

static bool keep_message(void *context, const struct mux_message *message, struct error *err)
{
	struct rig *rig = context;

	(void)err;
	rig->kind = message->kind;
	buf_add(&rig->messages, message->data, message->len);
	return true;
}

static int connect_server(void *context, uint32_t service, struct error *err)
{
	struct rig *rig = context;

	if (service == REFUSING || (service == BUSY && rig->busy_answers-- > 0)) {
		fail_as(err, service == BUSY ? ERROR_BUSY : ERROR_UNAVAILABLE, "not now");
		return -1;
	}
	return make_pair(&rig->server);
}

static int set_up(void **state)
{
	struct rig *rig = NEW(struct rig);
	struct error err;
	int inner_fd;
	int outer_fd = make_pair(&inner_fd);

	rig->outer = mux_new(outer_fd, (struct mux_owner){ rig, keep_message, NULL }, &err);
	rig->inner =
		mux_new(inner_fd, (struct mux_owner){ rig, keep_message, connect_server }, &err);
	rig->server = -1;
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	mux_free(rig->outer);
	mux_free(rig->inner);
	buf_release(&rig->messages);
	free(rig);
	return 0;
}

static int open_client(struct rig *rig, enum service service)
{
	int client;

	mux_open(rig->outer, service, make_pair(&client));
	return client;
}

static int accept_server(struct rig *rig)
{
	RUN_UNTIL(rig, rig->server >= 0);
	return take_fd(&rig->server);
}

static struct connection open_connection(struct rig *rig)
{
	int client = open_client(rig, WORKING);

	return (struct connection){ client, accept_server(rig) };
}

static void close_connection(struct connection *connection)
{
	close_fd(&connection->client);
	close_fd(&connection->server);
}

static void expect_no_streams(struct rig *rig)
{
	RUN_UNTIL(rig, mux_stream_count(rig->outer) + mux_stream_count(rig->inner) == 0);
}

static bool shows(int fd, short event)
{
	struct pollfd watched = { .fd = fd, .events = event };

	return poll(&watched, 1, 0) == 1 && (watched.revents & event);
}

static char byte_at(size_t offset)
{
	return (char)(offset % 251);
}

/* Writes some more of the pattern, up to `total`. Returns whether the socket took any. */
static bool write_more(int fd, size_t *offset, size_t total)
{
	char chunk[KiB(16)];
	size_t len = MIN(sizeof(chunk), total - *offset);

	for (size_t i = 0; i < len; i++)
		chunk[i] = byte_at(*offset + i);

	ssize_t put = write(fd, chunk, len);

	*offset += (size_t)MAX(put, 0);
	return put > 0;
}

/* Reads and checks some more of the pattern. Returns whether it has ended. */
static bool read_more(int fd, size_t *offset)
{
	char chunk[KiB(16)];
	ssize_t got = read(fd, chunk, sizeof(chunk));

	assert_true(got >= 0 || errno == EAGAIN);
	for (ssize_t i = 0; i < got; i++)
		assert_true(chunk[i] == byte_at((*offset)++));
	return got == 0;
}

static void transfer(struct rig *rig, int from, int to, size_t total)
{
	int64_t deadline = now_ms() + PATIENCE;

	for (size_t sent = 0, received = 0; received < total; run_both(rig)) {
		write_more(from, &sent, total);
		read_more(to, &received);
		assert_true(now_ms() < deadline);
	}
}

/* Writes until back-pressure stops it, and returns how much that took. */
static size_t write_until_stuck(struct rig *rig, int fd)
{
	size_t sent = 0;

	for (int quiet = 0; quiet < QUIET_ROUNDS; run_both(rig)) {
		quiet = write_more(fd, &sent, SIZE_MAX) ? 0 : quiet + 1;
		assert_true(sent < 2 * MUX_WINDOW);
	}
	return sent;
}

static size_t read_to_end(struct rig *rig, int fd)
{
	size_t received = 0;

	RUN_UNTIL(rig, read_more(fd, &received));
	return received;
}

static void bytes_arrive_whole_both_ways(void **state)
{
	struct connection connection = open_connection(*state);

	transfer(*state, connection.client, connection.server, MiB(3) + 1);
	transfer(*state, connection.server, connection.client, MiB(3) + 1);
	close_connection(&connection);
	expect_no_streams(*state);
}

static void messages_arrive_whole_and_in_order(void **state)
{
	struct rig *rig = *state;
	scoped_heap char *large = xcalloc(MUX_MESSAGE_MAX, 1);

	mux_send(rig->inner, 1, large, MUX_MESSAGE_MAX);
	mux_send(rig->inner, 2, NULL, 0);
	mux_send(rig->inner, 3, "last", 4);
	RUN_UNTIL(rig, rig->kind == 3);
	assert_int_equal(rig->messages.len, MUX_MESSAGE_MAX + 4);
	assert_string_equal(rig->messages.data + MUX_MESSAGE_MAX, "last");
}

static void slow_reader_holds_up_only_its_own_stream(void **state)
{
	struct connection slow = open_connection(*state);
	struct connection other = open_connection(*state);

	write_until_stuck(*state, slow.server);
	write_until_stuck(*state, slow.client);
	transfer(*state, other.server, other.client, MiB(1));
	transfer(*state, other.client, other.server, MiB(1));
	close_connection(&slow);
	close_connection(&other);
	expect_no_streams(*state);
}

static void check_half_close(struct rig *rig, int first, int second)
{
	size_t sent = write_until_stuck(rig, first);

	shutdown(first, SHUT_WR);
	assert_int_equal(read_to_end(rig, second), sent);
	sent = write_until_stuck(rig, second);
	shutdown(second, SHUT_WR);
	assert_int_equal(read_to_end(rig, first), sent);
	expect_no_streams(rig);
	close(first);
	close(second);
}

static void half_close_of_either_side_leaves_the_other_direction_open(void **state)
{
	struct connection connection = open_connection(*state);

	check_half_close(*state, connection.client, connection.server);
	connection = open_connection(*state);
	check_half_close(*state, connection.server, connection.client);
}

static void server_close_delivers_its_reply_to_a_client_still_sending(void **state)
{
	struct connection connection = open_connection(*state);
	size_t sent = write_until_stuck(*state, connection.server);

	write_until_stuck(*state, connection.client);
	close_fd(&connection.server);
	RUN_UNTIL(*state, shows(connection.client, POLLOUT));
	assert_int_equal(read_to_end(*state, connection.client), sent);
	expect_no_streams(*state);
	close_connection(&connection);
}

static void client_hang_up_overtakes_back_pressure_and_loses_nothing(void **state)
{
	struct connection connection = open_connection(*state);
	size_t sent = write_until_stuck(*state, connection.client);

	close_fd(&connection.client);
	RUN_UNTIL(*state, shows(connection.server, POLLRDHUP));
	expect_no_streams(*state);
	assert_int_equal(read_to_end(*state, connection.server), sent);
	close_connection(&connection);
}

static void refused_connection_closes_the_client(void **state)
{
	scoped_fd int client = open_client(*state, REFUSING);

	assert_int_equal(write(client, "hello", 5), 5);
	assert_int_equal(read_to_end(*state, client), 0);
	expect_no_streams(*state);
}

static void busy_server_is_asked_again(void **state)
{
	struct rig *rig = *state;
	size_t sent = 0;

	rig->busy_answers = 3;

	scoped_fd int client = open_client(rig, BUSY);

	write_more(client, &sent, 100);
	shutdown(client, SHUT_WR);

	scoped_fd int server = accept_server(rig);

	assert_int_equal(read_to_end(rig, server), 100);
}

static void streams_are_limited_and_their_ids_reused(void **state)
{
	struct connection all[MUX_STREAMS_MAX];

	for (size_t i = 0; i < MUX_STREAMS_MAX; i++)
		all[i] = open_connection(*state);

	scoped_fd int one_too_many = open_client(*state, WORKING);

	assert_int_equal(read_to_end(*state, one_too_many), 0);
	for (size_t i = 0; i < MUX_STREAMS_MAX; i++)
		close_connection(&all[i]);
	expect_no_streams(*state);
	all[0] = open_connection(*state);
	transfer(*state, all[0].client, all[0].server, 100);
	close_connection(&all[0]);
}

/* Sends an outer end, whose stream 0 is never read, `header` over and over until it fails. */
static enum error_kind outcome_of(struct rig *rig, struct mux_header header)
{
	struct mux_link link = { 0 };
	struct error err;
	scoped(mux) *mux =
		mux_new(make_pair(&link.fd), (struct mux_owner){ rig, keep_message, NULL }, &err);
	scoped_heap char *payload = xcalloc(header.len + 1, 1);
	scoped_fd int client = -1;

	mux_open(mux, WORKING, make_pair(&client));
	for (int round = 0; mux_run(mux, NULL, 0, 0, &err); round++) {
		assert_true(round < 100);
		mux_link_send(&link, header, payload);
		assert_true(mux_link_flush(&link, &err));
	}
	mux_link_release(&link);
	return err.kind;
}

static void frames_that_break_the_rules_fail_the_mux(void **state)
{
	static const struct mux_header wrong[] = {
		{ .type = MUX_FRAME_TYPES },
		{ .type = MUX_MESSAGE, .len = MUX_PAYLOAD_MAX + 1 },
		{ .type = MUX_DATA, .stream = MUX_STREAMS_MAX },
		{ .type = MUX_DATA, .stream = 1 },
		{ .type = MUX_DATA, .len = KiB(64) }, /* in the end, past its credit */
		{ .type = MUX_CREDIT, .value = UINT32_MAX },
		{ .type = MUX_OPEN, .stream = 0 },
		{ .type = MUX_OPEN, .stream = 1 },
		{ .type = MUX_CLOSE }, /* the second time */
	};

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		assert_int_equal(outcome_of(*state, wrong[i]), ERROR_INVALID);
}

static void end_of_the_link_is_reported(void **state)
{
	struct error err;
	int peer;
	scoped(mux) *mux =
		mux_new(make_pair(&peer), (struct mux_owner){ *state, keep_message, NULL }, &err);

	close(peer);
	assert_false(mux_run(mux, NULL, 0, NO_DEADLINE, &err));
	assert_int_equal(err.kind, ERROR_CLOSED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bytes_arrive_whole_both_ways),
		TEST(messages_arrive_whole_and_in_order),
		TEST(slow_reader_holds_up_only_its_own_stream),
		TEST(half_close_of_either_side_leaves_the_other_direction_open),
		TEST(server_close_delivers_its_reply_to_a_client_still_sending),
		TEST(client_hang_up_overtakes_back_pressure_and_loses_nothing),
		TEST(refused_connection_closes_the_client),
		TEST(busy_server_is_asked_again),
		TEST(streams_are_limited_and_their_ids_reused),
		TEST(frames_that_break_the_rules_fail_the_mux),
		TEST(end_of_the_link_is_reported),
	};
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
