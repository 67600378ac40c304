/*
 * How a client that knows no Unix sockets, such as a browser or one of E2B's, reaches the daemon.
 */
#pragma once

#include "cli/ask.h"

#define DOOR_LOOPBACK "127.0.0.1:"

/* One process at a time has a daemon's door. */
struct door {
	struct ask ask;
	char *folder; /* for what is kept about that daemon */

	/* Its own. */
	char *record;
	int lock;
};

/* Waits for its turn. Starts nothing yet. */
struct door *door_find(const struct args *args, struct error *err);
void door_free(struct door *door);
DEFINE_SCOPED(door, door_free);

/* The URL of the daemon's listener, or else of a loopback port (porter.h). The caller frees it. */
char *door_open(const struct door *door, struct error *err);

/* Closes that port, if it is open. */
bool door_close(const struct door *door, struct error *err);
