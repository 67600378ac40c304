/* Unix stream sockets. Those made here do not block, and close on exec. */
#pragma once

#include "common/io.h"

#define NO_GROUP ((gid_t)-1)
#define UNIX_FDS_MAX 20

/* Descriptors that travel with a message. */
struct unix_fds {
	size_t count;
	int fd[UNIX_FDS_MAX];
};

#define scoped_fds __attribute__((cleanup(unix_fds_close))) struct unix_fds

void unix_fds_close(struct unix_fds *fds);

/*
 * Listens at `path`, which may be longer than sun_path, with the permissions `mode`. Replaces a
 * socket that nobody listens on. A live one, or another kind of file, is ERROR_CONFLICT.
 */
int unix_listen(const char *path, mode_t mode, struct error *err);

/* ERROR_UNAVAILABLE if nobody listens, ERROR_DENIED without permission, ERROR_BUSY on a backlog. */
int unix_connect(const char *path, struct error *err);

/* After a request with this header, the daemon no longer takes that connection for its user's. */
#define FORWARDED_HEADER "Mayfly-Forwarded"

/* The user at the other end, or (uid_t)-1. */
uid_t unix_peer_uid(int sock);

/* Whether the process at the other end had that group, of either kind, when it connected. */
bool unix_peer_is_in_group(int sock, gid_t group);

/* Sends a small message and copies of `fds`, which may be NULL, without waiting. */
bool unix_send(int sock, const void *message, size_t len, const struct unix_fds *fds,
	       struct error *err);

/* Receives what one unix_send() sent. The caller owns `fds`, which start empty, on failure too. */
bool unix_receive(int sock, void *message, size_t len, struct unix_fds *fds, struct wait wait,
		  struct error *err);
