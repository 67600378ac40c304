/*
 * mayfly-launcher: starts VMMs for the daemon, each in its jail (launcher_protocol.h), and cleans
 * up after them. It never sees anything that a guest or a client has written but a VMM's last
 * words.
 *
 * It is small and has one thread, so cloning it is quick and safe, and a VMM never starts from a
 * copy of the daemon's memory.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "common/log.h"
#include "common/paths.h"
#include "common/unix.h"
#include "vmm/launcher/survey.h"

#define DAEMON_FD STDIN_FILENO

struct launcher {
	struct prison prison;
	int epoll_fd; /* the daemon, and each cell's pidfd */
	LIST_HEAD(, cell) cells;
};

/* Run by descriptor, so that an upgrade on disk does not change the VMM under a running daemon. */
static bool open_program(struct prison *prison, struct error *err)
{
	scoped_heap char *path = path_of_program("mayfly-vmm");
	scoped_fd int fd = open(path, O_PATH | O_CLOEXEC);

	prison->program_fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, VMM_LISTENER_FD + 1);
	return prison->program_fd >= 0 || fail_errno(err, "cannot open %s", path);
}

static bool watch(const struct launcher *launcher, int fd, struct cell *cell, struct error *err)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = cell };

	return epoll_ctl(launcher->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0 ||
	       fail_errno(err, "cannot watch a descriptor");
}

static bool greet(struct launcher *launcher, struct error *err)
{
	struct launcher_hello hello;
	struct jail_survey survey;

	if (!io_read(DAEMON_FD, &hello, sizeof(hello), WAIT_FOREVER, err))
		return false;
	if (hello.version != VMM_PROTOCOL_VERSION)
		return fail(err, "the daemon is of another version; restart it");
	launcher->prison.uids.range = hello.uids;
	if (!open_program(&launcher->prison, err) || !survey_host(&launcher->prison, &survey, err))
		return false;
	cgroup_sweep(&launcher->prison.tree);
	return unix_send(DAEMON_FD, &survey, sizeof(survey), NULL, err);
}

static void bury(struct launcher *launcher, struct cell *cell)
{
	scoped_buf words = { 0 };
	struct error ignored;

	io_wait(cell->pidfd, POLLIN, WAIT_FOREVER, &ignored);
	cell_last_words(cell, &words);
	for (char *rest = words.data; rest && *rest;)
		log_line("VMM %d said: %s", cell->pid, strsep(&rest, "\n"));

	/* The daemon's copy of the pidfd would keep it in the set. */
	epoll_ctl(launcher->epoll_fd, EPOLL_CTL_DEL, cell->pidfd, NULL);
	LIST_REMOVE(cell, entry);
	cell_free(cell);
}

static bool reply_with(const struct cell *cell, struct error *err)
{
	struct launch_reply reply = { .pid = cell->pid, .has_cgroup = cell->cgroup.fd >= 0 };
	const int held[] = { cell->pidfd, cell->cgroup.fd, cell->lease_fd };
	struct unix_fds fds = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(held); i++)
		if (held[i] >= 0)
			fds.fd[fds.count++] = held[i];
	return unix_send(DAEMON_FD, &reply, sizeof(reply), &fds, err);
}

static bool serve_request(struct launcher *launcher, struct error *err)
{
	scoped_fds received = { 0 };
	struct launch_request request;
	struct launch_reply refusal = { 0 };

	if (!unix_receive(DAEMON_FD, &request, sizeof(request), &received, WAIT_FOREVER, err))
		return false;
	if (received.count != 1)
		return fail(err, "a request is malformed");

	struct cell *cell = cell_start(&launcher->prison, &request.size, received.fd[0], err);

	if (cell) {
		LIST_INSERT_HEAD(&launcher->cells, cell, entry);
		return watch(launcher, cell->pidfd, cell, err) && reply_with(cell, err);
	}
	snprintf(refusal.message, sizeof(refusal.message), "%.*s", VMM_MESSAGE_BYTES - 1,
		 err->message);
	return unix_send(DAEMON_FD, &refusal, sizeof(refusal), NULL, err);
}

/* Returns only with an error; ERROR_CLOSED is the usual end. */
static void serve(struct launcher *launcher, struct error *err)
{
	struct epoll_event event;

	for (;;) {
		if (epoll_wait(launcher->epoll_fd, &event, 1, -1) < 1)
			continue;
		if (event.data.ptr)
			bury(launcher, event.data.ptr);
		else if (!serve_request(launcher, err))
			return;
	}
}

int main(void)
{
	struct launcher launcher = { .prison.tree.fd = -1,
				     .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
	struct cell *cell;
	struct error err;

	/* A Ctrl-C at the daemon's terminal is for the daemon, which lets runs finish. */
	setsid();
	signal(SIGPIPE, SIG_IGN);
	if (watch(&launcher, DAEMON_FD, NULL, &err) && greet(&launcher, &err))
		serve(&launcher, &err);

	if (err.kind != ERROR_CLOSED) {
		/* The VMMs are the daemon's still, and it starts another launcher. */
		log_line("%s", err.message);
		_exit(1);
	}

	/* Most leave when their owner does, but not one that is frozen or has been taken over. */
	LIST_FOREACH(cell, &launcher.cells, entry)
		cell_kill(cell);
	while (!LIST_EMPTY(&launcher.cells))
		bury(&launcher, LIST_FIRST(&launcher.cells));
	cgroup_sweep(&launcher.prison.tree);
	return 0;
}
