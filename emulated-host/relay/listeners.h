/* The outer sockets of the forwards. Only their owner and root get through. */
#pragma once

#include "emulated-host/relay/options.h"

struct relay_listeners {
	const struct relay_options *options;
	int fds[HOST_FORWARDS_MAX]; /* -1 while not listening */
};

void relay_listeners_init(struct relay_listeners *listeners, const struct relay_options *options);

/* Starts to listen for forward number `index`. */
bool relay_listeners_open(struct relay_listeners *listeners, size_t index, struct error *err);

/* Fills in HOST_FORWARDS_MAX entries. While `mux` is full, clients wait in the backlog. */
void relay_listeners_watch(const struct relay_listeners *listeners, const struct mux *mux,
			   struct pollfd *watched);

/* Hands `mux` the clients that the same entries show to be waiting. */
void relay_listeners_accept(const struct relay_listeners *listeners, struct mux *mux,
			    const struct pollfd *watched);

/* Stops listening and removes the sockets. */
void relay_listeners_close(struct relay_listeners *listeners);
