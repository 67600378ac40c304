#include "api/firecracker/switchboard.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "api/firecracker/bounds.h"
#include "common/loop.h"
#include "common/units.h"

#define BLANKS " \t\r\n"
#define DIAL_TIMEOUT SECONDS(1)
#define SHORTAGE_PAUSE_MS 100

/* Somebody at the door who has yet to finish his line. */
struct caller {
	TAILQ_ENTRY(caller) entry;
	struct switchboard *board;
	struct watch socket;
	size_t len;
	char line[HANDSHAKE_BYTES_MAX + 1];
};

struct switchboard {
	const struct vmm *vmm;
	const char *path;
	struct loop *loop;
	struct watch door, dials, bell;
	TAILQ_HEAD(, caller) callers; /* the oldest first */
	size_t caller_count;
	pthread_t thread;
	atomic_bool stops;
};

static void dismiss(struct switchboard *board, struct caller *caller)
{
	loop_close(board->loop, &caller->socket);
	TAILQ_REMOVE(&board->callers, caller, entry);
	board->caller_count--;
	free(caller);
}

static bool parse_handshake(char *line, uint64_t *port, struct error *err)
{
	char *rest;
	const char *verb = strtok_r(line, BLANKS, &rest);
	const char *number = verb ? strtok_r(NULL, BLANKS, &rest) : NULL;

	return number && strcasecmp(verb, "CONNECT") == 0 &&
	       parse_count(number, 0, UINT32_MAX, port, err);
}

/* The caller learns of any failure by being hung up on. */
static void put_through(struct caller *caller)
{
	struct vmm_call call = { .request.op = VMM_OP_JOIN, .fds = { 1, { caller->socket.fd } } };
	struct error ignored;
	uint64_t port;

	if (!parse_handshake(caller->line, &port, &ignored))
		return;
	call.request.port = (uint32_t)port;
	vmm_tell(caller->board->vmm, &call, &ignored);
}

/* A byte at a time, since whatever follows the line is the guest's. */
static void caller_ready(struct watch *socket, uint32_t events)
{
	struct caller *caller = container_of(socket, struct caller, socket);

	(void)events;
	while (caller->len < HANDSHAKE_BYTES_MAX) {
		ssize_t got = read(socket->fd, &caller->line[caller->len], 1);

		if (got < 0 && errno == EAGAIN)
			return;
		if (got <= 0)
			break;
		if (caller->line[caller->len++] == '\n') {
			put_through(caller);
			break;
		}
	}
	dismiss(caller->board, caller);
}

static void door_ready(struct watch *door, uint32_t events)
{
	struct switchboard *board = container_of(door, struct switchboard, door);
	int fd = accept4(door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct error ignored;

	(void)events;
	if (fd < 0) {
		/* Short of descriptors, the door stays ready, and we would spin. */
		poll(NULL, 0, errno == EAGAIN ? 0 : SHORTAGE_PAUSE_MS);
		return;
	}
	if (board->caller_count == HANDSHAKES_MAX)
		dismiss(board, TAILQ_FIRST(&board->callers));

	struct caller *caller = NEW(struct caller);

	*caller = (struct caller){ .board = board, .socket = { fd, caller_ready } };
	TAILQ_INSERT_TAIL(&board->callers, caller, entry);
	board->caller_count++;
	if (!loop_add(board->loop, &caller->socket, EPOLLIN, &ignored))
		dismiss(board, caller);
}

/* All that a guest or its VMM can choose is a number at the end of the path. */
static void dials_ready(struct watch *dials, uint32_t events)
{
	struct switchboard *board = container_of(dials, struct switchboard, dials);
	struct vmm_dial dial;
	struct error ignored;

	(void)events;
	if (!io_read(dials->fd, &dial, sizeof(dial), WAIT_FOR(DIAL_TIMEOUT), &ignored)) {
		loop_close(board->loop, dials);
		return;
	}

	scoped_heap char *path = xasprintf("%s_%u", board->path, dial.host_port);
	scoped_fd int sock = unix_connect(path, &ignored);

	if (io_wait(dials->fd, POLLOUT, WAIT_FOR(DIAL_TIMEOUT), &ignored))
		unix_send(dials->fd, &dial, sizeof(dial), &(struct unix_fds){ sock >= 0, { sock } },
			  &ignored);
}

static void bell_ready(struct watch *bell, uint32_t events)
{
	(void)bell;
	(void)events;
}

static void *serve(void *context)
{
	struct switchboard *board = context;

	while (!board->stops)
		loop_turn(board->loop, NO_DEADLINE);
	return NULL;
}

static void switchboard_free(struct switchboard *board)
{
	while (!TAILQ_EMPTY(&board->callers))
		dismiss(board, TAILQ_FIRST(&board->callers));
	close_fd(&board->dials.fd);
	close_fd(&board->bell.fd);
	if (board->loop)
		loop_free(board->loop);
	free(board);
}

DEFINE_SCOPED(switchboard, switchboard_free);

struct switchboard *switchboard_start(const struct vmm *vmm, const struct socket_file *door,
				      int dial_sock, struct error *err)
{
	scoped(switchboard) *board = NEW(struct switchboard);

	*board = (struct switchboard){
		.vmm = vmm,
		.path = door->path,
		.loop = loop_new(err),
		.door = { door->listener, door_ready },
		.dials = { dial_sock, dials_ready },
		.bell = { -1, bell_ready },
		.callers = TAILQ_HEAD_INITIALIZER(board->callers),
	};
	if (!board->loop || !loop_add_bell(board->loop, &board->bell, err) ||
	    !loop_add(board->loop, &board->door, EPOLLIN, err) ||
	    !loop_add(board->loop, &board->dials, EPOLLIN, err))
		return NULL;
	errno = pthread_create(&board->thread, NULL, serve, board);
	if (errno == 0)
		return take(board);
	fail_errno(err, "cannot start a thread for vsock");
	return NULL;
}

void switchboard_stop(struct switchboard *board)
{
	board->stops = true;
	loop_ring(board->bell.fd);
	pthread_join(board->thread, NULL);
	switchboard_free(board);
}
