/* The outer sockets of the forwards. Only its owner and root get through a Unix one. */
#pragma once

#include "emulated-host/relay/options.h"

struct relay_listeners {
	const struct relay_options *options;
	int fds[HOST_FORWARDS_MAX];	 /* -1 while not listening */
	bool is_open[HOST_FORWARDS_MAX]; /* its clients have somewhere to go */
};

/* Takes the TCP ports at once, so that one in use costs no boot. Close them on failure too. */
bool relay_listeners_init(struct relay_listeners *listeners, const struct relay_options *options,
			  struct error *err);

/* Starts to take clients for forward number `index`. A Unix socket appears only now. */
bool relay_listeners_open(struct relay_listeners *listeners, size_t index, struct error *err);

/* Fills in HOST_FORWARDS_MAX entries. While `mux` is full, clients wait in the backlog. */
void relay_listeners_watch(const struct relay_listeners *listeners, const struct mux *mux,
			   struct pollfd *watched);

/* Hands `mux` the clients that the same entries show to be waiting. */
void relay_listeners_accept(const struct relay_listeners *listeners, struct mux *mux,
			    const struct pollfd *watched);

/* Stops listening and removes the sockets. */
void relay_listeners_close(struct relay_listeners *listeners);
