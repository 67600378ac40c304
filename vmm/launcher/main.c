/*
 * mayfly-launcher: starts VMMs for the daemon, each in its jail (launcher_protocol.h), and cleans
 * up after them. It never sees anything that a guest or a client has written but a VMM's last
 * words.
 *
 * It is small and has one thread, so cloning it is quick and safe, and a VMM never starts from a
 * copy of the daemon's memory.
 *
 * Usage: mayfly-launcher [CGROUP | --share-cgroup]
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

static struct cell *admit(struct launcher *launcher, struct cell *cell, struct error *err)
{
	if (!cell)
		return NULL;
	LIST_INSERT_HEAD(&launcher->cells, cell, entry);
	if (watch(launcher, cell->pidfd, cell, err))
		return cell;
	cell_kill(cell);
	bury(launcher, cell);
	return NULL;
}

static bool has_ended(const struct cell *cell)
{
	struct error ignored;

	return io_wait(cell->pidfd, POLLIN, WAIT_UNTIL(0), &ignored);
}

static struct cell *spare(struct launcher *launcher, const struct process_name *name,
			  struct error *err)
{
	struct cell *cell;
	pid_t pid;
	scoped_fd int pidfd = process_name_open(name, &pid, err);

	if (pidfd < 0)
		return NULL;
	LIST_FOREACH(cell, &launcher->cells, entry)
		if (cell->pid == pid && !has_ended(cell))
			break;
	if (!cell)
		cell = admit(launcher, cell_find(&launcher->prison, name, err), err);
	return cell && cell_spare(cell, name, err) ? cell : NULL;
}

static bool serve_request(struct launcher *launcher, struct error *err)
{
	scoped_fds received = { 0 };
	struct launch_request request;
	struct launch_reply refusal = { 0 };

	if (!unix_receive(DAEMON_FD, &request, sizeof(request), &received, WAIT_FOREVER, err))
		return false;
	if (request.op > LAUNCH_SPARE || received.count != (request.op == LAUNCH_NEW) ||
	    request.name.text[sizeof(request.name.text) - 1])
		return fail(err, "a request is malformed");

	const struct cell *cell =
		request.op == LAUNCH_SPARE
			? spare(launcher, &request.name, err)
			: admit(launcher,
				cell_start(&launcher->prison, &request.size, received.fd[0], err),
				err);

	if (cell)
		return reply_with(cell, err);
	refusal.has_ended = err->kind == ERROR_NOT_FOUND;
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

int main(int argc, char **argv)
{
	bool shares_cgroup = argc > 1 && strcmp(argv[1], "--share-cgroup") == 0;
	struct launcher launcher = { .prison.lent_cgroup =
					     argc > 1 && !shares_cgroup ? argv[1] : NULL,
				     .prison.shares_cgroup = shares_cgroup,
				     .prison.tree.fd = -1,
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
		if (!cell->is_spared)
			cell_kill(cell);
	for (struct cell *next = LIST_FIRST(&launcher.cells); (cell = next);) {
		next = LIST_NEXT(cell, entry);
		if (!cell->is_spared || has_ended(cell))
			bury(&launcher, cell);
	}
	cgroup_sweep(&launcher.prison.tree);
	return 0;
}
