#include "emulated-host/relay/listeners.h"

#include <sys/socket.h>

#include "common/unix.h"

static bool has_room(const struct mux *mux)
{
	return mux_stream_count(mux) < MUX_STREAMS_MAX;
}

void relay_listeners_init(struct relay_listeners *listeners, const struct relay_options *options)
{
	listeners->options = options;
	for (size_t i = 0; i < HOST_FORWARDS_MAX; i++)
		listeners->fds[i] = -1;
}

bool relay_listeners_open(struct relay_listeners *listeners, size_t index, struct error *err)
{
	if (index >= listeners->options->forward_count || listeners->fds[index] >= 0)
		return fail(err, "forward %zu is not waiting to listen", index);
	listeners->fds[index] = unix_listen(listeners->options->forwards[index].outside, 0600, err);
	return listeners->fds[index] >= 0;
}

void relay_listeners_watch(const struct relay_listeners *listeners, const struct mux *mux,
			   struct pollfd *watched)
{
	for (size_t i = 0; i < HOST_FORWARDS_MAX; i++)
		watched[i] = (struct pollfd){ has_room(mux) ? listeners->fds[i] : -1, POLLIN, 0 };
}

void relay_listeners_accept(const struct relay_listeners *listeners, struct mux *mux,
			    const struct pollfd *watched)
{
	for (uint32_t i = 0; i < HOST_FORWARDS_MAX; i++) {
		if (!watched[i].revents || listeners->fds[i] < 0 || !has_room(mux))
			continue;

		scoped_fd int client =
			accept4(listeners->fds[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		uid_t peer = unix_peer_uid(client);

		/* Inside, every client looks like root. This is the only check there is. */
		if (peer == geteuid() || peer == 0)
			mux_open(mux, HOST_FIRST_FORWARD + i, take_fd(&client));
	}
}

void relay_listeners_close(struct relay_listeners *listeners)
{
	for (size_t i = 0; i < HOST_FORWARDS_MAX; i++) {
		if (listeners->fds[i] >= 0)
			unlink(listeners->options->forwards[i].outside);
		close_fd(&listeners->fds[i]);
	}
}
