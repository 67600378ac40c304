#include "emulated-host/relay/listeners.h"

#include <sys/socket.h>

#include "common/tcp.h"
#include "common/unix.h"

/* Anybody may connect over TCP, so the owner's sockets keep a part of the mux to themselves. */
#define REMOTE_STREAMS_MAX (CONNECTIONS_MAX * 3 / 4)

static bool is_remote(const struct relay_listeners *listeners, size_t index)
{
	return !listeners->options->forwards[index].outside;
}

static size_t count_remote_streams(const struct relay_listeners *listeners, const struct mux *mux)
{
	size_t count = 0;

	for (uint32_t i = 0; i < listeners->options->forward_count; i++)
		if (is_remote(listeners, i))
			count += mux_service_stream_count(mux, HOST_FIRST_FORWARD + i);
	return count;
}

static bool may_accept(const struct relay_listeners *listeners, size_t index, const struct mux *mux)
{
	return listeners->is_open[index] && mux_stream_count(mux) < MUX_STREAMS_MAX &&
	       (!is_remote(listeners, index) ||
		count_remote_streams(listeners, mux) < REMOTE_STREAMS_MAX);
}

bool relay_listeners_init(struct relay_listeners *listeners, const struct relay_options *options,
			  struct error *err)
{
	*listeners = (struct relay_listeners){ .options = options };
	for (size_t i = 0; i < HOST_FORWARDS_MAX; i++)
		listeners->fds[i] = -1;
	for (size_t i = 0; i < options->forward_count; i++) {
		if (!is_remote(listeners, i))
			continue;
		listeners->fds[i] = tcp_listen(&options->forwards[i].address, err);
		if (listeners->fds[i] < 0)
			return false;
	}
	return true;
}

bool relay_listeners_open(struct relay_listeners *listeners, size_t index, struct error *err)
{
	const struct relay_options *options = listeners->options;

	if (index >= options->forward_count || listeners->is_open[index])
		return fail(err, "forward %zu is not waiting to listen", index);
	if (!is_remote(listeners, index))
		listeners->fds[index] = unix_listen(options->forwards[index].outside, 0600, err);
	listeners->is_open[index] = listeners->fds[index] >= 0;
	return listeners->is_open[index];
}

void relay_listeners_watch(const struct relay_listeners *listeners, const struct mux *mux,
			   struct pollfd *watched)
{
	for (size_t i = 0; i < HOST_FORWARDS_MAX; i++) {
		int fd = may_accept(listeners, i, mux) ? listeners->fds[i] : -1;

		watched[i] = (struct pollfd){ fd, POLLIN, 0 };
	}
}

/* Inside, every client looks like root. For a Unix socket, this is the only check there is. */
static bool is_owner(int client)
{
	uid_t peer = unix_peer_uid(client);

	return peer == geteuid() || peer == 0;
}

void relay_listeners_accept(const struct relay_listeners *listeners, struct mux *mux,
			    const struct pollfd *watched)
{
	for (uint32_t i = 0; i < HOST_FORWARDS_MAX; i++) {
		if (!watched[i].revents || !may_accept(listeners, i, mux))
			continue;

		scoped_fd int client =
			accept4(listeners->fds[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (client >= 0 && (is_remote(listeners, i) || is_owner(client)))
			mux_open(mux, HOST_FIRST_FORWARD + i, take_fd(&client));
	}
}

void relay_listeners_close(struct relay_listeners *listeners)
{
	for (size_t i = 0; i < HOST_FORWARDS_MAX; i++) {
		if (listeners->is_open[i] && !is_remote(listeners, i))
			unlink(listeners->options->forwards[i].outside);
		listeners->is_open[i] = false;
		close_fd(&listeners->fds[i]);
	}
}
