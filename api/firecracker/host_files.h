/* Opens what a caller names on the host. Nothing here waits, not even for a FIFO's other end. */
#pragma once

#include "common/error.h"
#include "common/scope.h"

/* A regular file or a block device. `what` it is for goes into an error. */
int open_image(const char *what, const char *path, bool is_writable, struct error *err);

/* Brings an image's writes to the disk. Whoever shares `fd` still hears of any that failed. */
bool sync_image(int fd, struct error *err);

/* A FIFO, or a file to add to, which is made if need be. It does not block. */
int open_outlet(const char *path, struct error *err);

/* A file in memory that holds `bytes`. */
int open_memory(const void *bytes, size_t len, struct error *err);

/* A TAP device as the VMM wants it. One that does not exist is made, if we may. */
int open_tap(const char *name, struct error *err);

/* A Unix socket that listens at `path`, for whoever the umask lets in. */
struct socket_file {
	int listener;
	char *path;
	dev_t device;
	ino_t inode;
};

struct socket_file *socket_file_open(const char *path, struct error *err);

/* Removes the file, unless another has taken its name. */
void socket_file_close(struct socket_file *file);
DEFINE_SCOPED(socket_file, socket_file_close);
