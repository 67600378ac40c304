#include "common/unix.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/scope.h"

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

union fd_control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int) * UNIX_FDS_MAX)];
};

void unix_fds_close(struct unix_fds *fds)
{
	while (fds->count > 0)
		close_fd(&fds->fd[--fds->count]);
}

/* A path too long for the address goes by way of its folder, which `*dir_fd` then holds open. */
static bool make_address(const char *path, struct sockaddr_un *address, int *dir_fd)
{
	const char *name = strrchr(path, '/');
	size_t room = sizeof(address->sun_path);

	address->sun_family = AF_UNIX;
	if ((size_t)snprintf(address->sun_path, room, "%s", path) < room)
		return true;
	if (name) {
		scoped_heap char *dir = xasprintf("%.*s/", (int)(name - path), path);

		*dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (*dir_fd < 0)
			return false;
		if ((size_t)snprintf(address->sun_path, room, "/proc/self/fd/%d%s", *dir_fd, name) <
		    room)
			return true;
	}
	errno = ENAMETOOLONG;
	return false;
}

static bool remove_if_stale(const char *path, struct error *err)
{
	struct error refusal;
	struct stat info;

	if (lstat(path, &info) < 0)
		return true;
	if (!S_ISSOCK(info.st_mode))
		return fail_as(err, ERROR_CONFLICT, "%s exists and is not a socket", path);

	scoped_fd int sock = unix_connect(path, &refusal);

	if (sock >= 0 || refusal.kind != ERROR_UNAVAILABLE)
		return fail_as(err, ERROR_CONFLICT, "another program listens on %s", path);
	return unlink(path) == 0 || fail_errno(err, "cannot remove %s", path);
}

int unix_listen(const char *path, mode_t mode, struct error *err)
{
	scoped_fd int sock = socket(AF_UNIX, SOCKET_TYPE, 0);
	scoped_fd int dir_fd = -1;
	struct sockaddr_un address = { 0 };

	if (!remove_if_stale(path, err))
		return -1;
	/* Nobody can connect before listen(), so the mode is in place in time. */
	if (sock < 0 || !make_address(path, &address, &dir_fd) ||
	    bind(sock, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, mode) < 0 ||
	    listen(sock, SOMAXCONN) < 0) {
		fail_errno(err, "cannot listen on %s", path);
		return -1;
	}
	return take_fd(&sock);
}

int unix_connect(const char *path, struct error *err)
{
	scoped_fd int sock = socket(AF_UNIX, SOCKET_TYPE, 0);
	scoped_fd int dir_fd = -1;
	struct sockaddr_un address = { 0 };

	if (sock >= 0 && make_address(path, &address, &dir_fd) &&
	    connect(sock, (struct sockaddr *)&address, sizeof(address)) == 0)
		return take_fd(&sock);

	fail_errno(err, "cannot connect to %s", path);
	if (errno == ENOENT || errno == ECONNREFUSED)
		err->kind = ERROR_UNAVAILABLE;
	else if (errno == EACCES)
		err->kind = ERROR_DENIED;
	else if (errno == EAGAIN)
		err->kind = ERROR_BUSY;
	return -1;
}

uid_t unix_peer_uid(int sock)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 ? peer.uid : (uid_t)-1;
}

bool unix_peer_is_in_group(int sock, gid_t group)
{
	struct ucred peer;
	socklen_t len = sizeof(peer), groups_len = 0;

	if (getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 && peer.gid == group)
		return true;
	getsockopt(sock, SOL_SOCKET, SO_PEERGROUPS, NULL, &groups_len); /* for the size */

	scoped_heap gid_t *groups = xcalloc(groups_len / sizeof(gid_t) + 1, sizeof(gid_t));

	if (getsockopt(sock, SOL_SOCKET, SO_PEERGROUPS, groups, &groups_len) < 0)
		return false;
	for (size_t i = 0; i < groups_len / sizeof(gid_t); i++)
		if (groups[i] == group)
			return true;
	return false;
}

bool unix_send(int sock, const void *message, size_t len, const struct unix_fds *fds,
	       struct error *err)
{
	union fd_control control = { .space = { 0 } };
	struct iovec iov = { (void *)message, len };
	struct msghdr header = { .msg_iov = &iov, .msg_iovlen = 1 };

	if (fds && fds->count > 0) {
		size_t size = fds->count * sizeof(int);

		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(size);
		memcpy(CMSG_DATA(&control.header), fds->fd, size);
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(size);
	}

	ssize_t sent = sendmsg(sock, &header, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent < 0)
		return fail_errno(err, "cannot send");
	return (size_t)sent == len || fail(err, "cannot send: the socket is full");
}

bool unix_receive(int sock, void *message, size_t len, struct unix_fds *fds, struct wait wait,
		  struct error *err)
{
	union fd_control control;
	struct iovec iov = { message, len };
	struct msghdr header = { .msg_iov = &iov, .msg_iovlen = 1 };
	ssize_t got;

	do {
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
		got = recvmsg(sock, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
		if (got < 0 && errno != EAGAIN)
			return fail_errno(err, "cannot receive");
	} while (got < 0 && io_wait(sock, POLLIN, wait, err));
	if (got < 0)
		return false;

	const struct cmsghdr *rights = CMSG_FIRSTHDR(&header);

	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
		fds->count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->fd, CMSG_DATA(rights), fds->count * sizeof(int));
	}
	if (got == 0)
		return fail_as(err, ERROR_CLOSED, "the connection closed");
	if ((size_t)got != len || (header.msg_flags & MSG_CTRUNC))
		return fail(err, "a message or its descriptors arrived cut short");
	return true;
}
