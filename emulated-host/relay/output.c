#include "emulated-host/relay/output.h"

#include <stdatomic.h>
#include <sys/socket.h>

#include "common/io.h"
#include "common/scope.h"

struct relay_output {
	pthread_t thread;
	int source_fd;
	int target_fd;
	atomic_bool done;
};

static void *copy(void *context)
{
	struct relay_output *output = context;
	char chunk[KiB(64)];
	struct error err;
	ssize_t got;

	do
		got = io_read_some(output->source_fd, chunk, sizeof(chunk), WAIT_FOREVER, &err);
	while (got > 0 && io_write(output->target_fd, chunk, (size_t)got, WAIT_FOREVER, &err));
	output->done = true;
	shutdown(output->source_fd, SHUT_RDWR);
	return NULL;
}

struct relay_output *relay_output_start(int target_fd, int *socket, struct error *err)
{
	scoped_heap struct relay_output *output = NEW(struct relay_output);
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
		fail_errno(err, "cannot make a socket pair");
		return NULL;
	}
	output->source_fd = ends[0];
	output->target_fd = target_fd;
	errno = pthread_create(&output->thread, NULL, copy, output);
	if (errno) {
		fail_errno(err, "cannot start a thread");
		close(ends[0]);
		close(ends[1]);
		return NULL;
	}
	*socket = ends[1];
	return take(output);
}

bool relay_output_is_done(const struct relay_output *output)
{
	return output->done;
}

void relay_output_free(struct relay_output *output)
{
	pthread_join(output->thread, NULL);
	close(output->source_fd);
	free(output);
}
