#include "api/network/gateway.h"

#include <endian.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/frame.h"
#include "common/gateway_protocol.h"
#include "common/paths.h"

#define PROBE_TIMEOUT SECONDS(30)
#define MESSAGE_BYTES_MAX KiB(8)

struct gateway {
	struct lookout *lookout;
	uint64_t token;
	int pidfd, control;
	struct frame_reader *reader;
	struct buf outbox;
	size_t sent;
	unsigned unanswered;
};

int gateway_open_program(void)
{
	scoped_heap char *path = path_of_program(GATEWAY_PROGRAM);

	return open(path, O_PATH | O_CLOEXEC);
}

/* posix_spawn() takes only a path, so the program goes along as the standard input. */
static bool begin_actions(posix_spawn_file_actions_t *actions, int program, struct error *err)
{
	if (program < 0)
		return fail(err, GATEWAY_PROGRAM " was missing when the daemon started");
	posix_spawn_file_actions_init(actions);
	posix_spawn_file_actions_adddup2(actions, program, STDIN_FILENO);
	return true;
}

/* It gets none of our environment, and cannot write to our log. Destroys `actions`. */
static bool spawn(posix_spawn_file_actions_t *actions, char *option, pid_t *pid, struct error *err)
{
	scoped_heap char *path = path_of_program(GATEWAY_PROGRAM);

	posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_RDWR, 0);
	if (!option)
		posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawn_file_actions_addclosefrom_np(actions,
						 (option ? STDERR_FILENO : GATEWAY_WIRE_FD) + 1);

	int failure = posix_spawn(pid, "/proc/self/fd/0", actions, NULL,
				  (char *[]){ path, option, NULL }, (char *[]){ NULL });

	posix_spawn_file_actions_destroy(actions);
	errno = failure;
	return failure == 0 || fail_errno(err, "cannot start %s", path);
}

static bool make_pair(int *ours, int *theirs, struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "cannot make a socket pair");
	*ours = pair[0];
	*theirs = pair[1];
	return true;
}

bool gateway_probe(int program, struct error *err)
{
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;
	posix_spawn_file_actions_t actions;
	char reason[500] = "";
	int status = -1;
	pid_t pid;

	if (!make_pair(&ours, &theirs, err) || !begin_actions(&actions, program, err))
		return false;
	posix_spawn_file_actions_adddup2(&actions, theirs, STDERR_FILENO);
	if (!spawn(&actions, "--probe", &pid, err))
		return false;
	close_fd(&theirs);

	/* Its end closes as it exits. */
	if (!io_wait(ours, 0, WAIT_FOR(PROBE_TIMEOUT), err))
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	if (status == 0)
		return true;
	if (read(ours, reason, sizeof(reason) - 1) <= 0)
		return fail(err, GATEWAY_PROGRAM " failed, and did not say why");
	return fail(err, "%.*s", (int)strcspn(reason, "\n"), reason);
}

static bool start_process(struct gateway *gateway, int program, int wire, struct error *err)
{
	/* Out of the way of the numbers that the two are about to get. */
	scoped_fd int high_wire = fcntl(wire, F_DUPFD_CLOEXEC, GATEWAY_WIRE_FD + 1);
	scoped_fd int theirs = -1;
	posix_spawn_file_actions_t actions;
	pid_t pid;

	if (high_wire < 0)
		return fail_errno(err, "cannot copy the wire");
	if (!make_pair(&gateway->control, &theirs, err) || !begin_actions(&actions, program, err))
		return false;
	posix_spawn_file_actions_adddup2(&actions, theirs, GATEWAY_CONTROL_FD);
	posix_spawn_file_actions_adddup2(&actions, high_wire, GATEWAY_WIRE_FD);
	if (!spawn(&actions, NULL, &pid, err))
		return false;
	gateway->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (gateway->pidfd >= 0)
		return true;
	fail_errno(err, "cannot keep hold of the gateway");
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return false;
}

struct gateway *gateway_start(int program, struct lookout *lookout, uint64_t token, int wire,
			      struct error *err)
{
	scoped(gateway) *gateway = NEW(struct gateway);

	*gateway =
		(struct gateway){ .lookout = lookout, .token = token, .pidfd = -1, .control = -1 };
	if (!start_process(gateway, program, wire, err))
		return NULL;

	/* What is read ahead would raise no alarm. */
	gateway->reader = frame_reader_new(gateway->control);
	frame_reader_stay_exact(gateway->reader);
	return take(gateway);
}

void gateway_free(struct gateway *gateway)
{
	if (gateway->pidfd >= 0)
		lookout_bury(gateway->lookout, gateway->pidfd, 0, gateway->token);
	if (gateway->reader)
		frame_reader_free(gateway->reader);
	lookout_forget(gateway->lookout, gateway->control);
	close_fd(&gateway->control);
	buf_release(&gateway->outbox);
	free(gateway);
}

/* One that lacks some of its orders may not go on. */
void gateway_dismiss(struct gateway *gateway)
{
	if (gateway->outbox.len == 0)
		lookout_bury(gateway->lookout, take_fd(&gateway->pidfd), GATEWAY_DRAIN_MS,
			     gateway->token);
	gateway_free(gateway);
}

/* Long lists of rules are more than a socket holds, so frame_write() would have to wait. */
void gateway_order(struct gateway *gateway, json_t *orders)
{
	scoped_buf text = { 0 };

	json_add_to_buf(&text, orders);
	json_decref(orders);
	buf_add(&gateway->outbox, &(uint8_t){ FRAME_REQUEST }, sizeof(uint8_t));
	buf_add(&gateway->outbox, &(uint32_t){ htobe32((uint32_t)text.len) }, sizeof(uint32_t));
	buf_add(&gateway->outbox, text.data, text.len);
	gateway->unanswered++;
}

bool gateway_has_obeyed(const struct gateway *gateway)
{
	return gateway->unanswered == 0 && gateway->outbox.len == 0;
}

static bool send_some(struct gateway *gateway, struct error *err)
{
	struct buf *outbox = &gateway->outbox;

	if (outbox->len == 0)
		return true;

	ssize_t sent = send(gateway->control, outbox->data + gateway->sent,
			    outbox->len - gateway->sent, MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN || fail_errno(err, "it takes no orders");
	gateway->sent += (size_t)sent;
	if (gateway->sent == outbox->len) {
		buf_release(outbox);
		gateway->sent = 0;
	}
	return true;
}

/* A message goes to our log, so it quotes no refusal; nor does it quote what failed to parse. */
static bool take_in(struct gateway *gateway, const struct frame *frame, struct refusals *refusals,
		    struct error *err)
{
	scoped_json *message = frame->len <= MESSAGE_BYTES_MAX ? frame_json(frame, err) : NULL;
	const char *to = json_get_text(message, "to"), *rule = json_get_text(message, "rule");

	if (frame->type == FRAME_ITEM && to && rule) {
		refusals_add(refusals, to, rule);
		return true;
	}
	if (frame->type != FRAME_DONE || !message || gateway->unanswered == 0)
		return fail(err, "it made no sense");
	if (json_object_get(message, "error"))
		return fail(err, "it refused its orders: %.200s",
			    json_get_text(message, "error") ?: "");
	gateway->unanswered--;
	return true;
}

static bool hear(struct gateway *gateway, size_t bytes_max, struct refusals *refusals,
		 struct error *err)
{
	struct frame frame;
	int waiting = 0;

	ioctl(gateway->control, FIONREAD, &waiting);
	for (size_t heard = 0; heard <= MIN((size_t)waiting, bytes_max); heard += frame.len) {
		if (!frame_read(gateway->reader, &frame, WAIT_UNTIL(0), err))
			return err->kind == ERROR_TIMEOUT ||
			       (err->kind == ERROR_CLOSED && fail(err, "it has ended"));
		if (!take_in(gateway, &frame, refusals, err))
			return false;
	}
	return true;
}

bool gateway_attend(struct gateway *gateway, size_t bytes_max, struct refusals *refusals,
		    struct error *err)
{
	return hear(gateway, bytes_max, refusals, err) && send_some(gateway, err) &&
	       lookout_watch(gateway->lookout, gateway->control,
			     EPOLLIN | (gateway->outbox.len > 0 ? EPOLLOUT : 0), gateway->token,
			     err);
}
