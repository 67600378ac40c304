/*
 * Serves the endpoints over HTTP. As in Firecracker, every failure is a 400 with a fault_message.
 */
#pragma once

#include "api/firecracker/instance.h"

struct front {
	struct instance *instance;
	uint64_t body_bytes_max;
	struct socket_file *socket;
	struct server *server;
};

/* The first two members are set, and the rest zeroed. */
bool front_start(struct front *front, const char *path, struct error *err);

/* Call it after instance_close(). Harmless if it did not start. */
void front_stop(struct front *front);
