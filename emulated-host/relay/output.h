/*
 * Copies a socket to standard output or error. Those are shared with other processes and so must go
 * on blocking; a thread keeps that away from the relay's loop.
 */
#pragma once

#include "common/error.h"

/* The caller owns `*socket`, which does not block. It hangs up when `target_fd` takes no more. */
struct relay_output *relay_output_start(int target_fd, int *socket, struct error *err);

/* Whether the socket has ended and all that it carried is written. */
bool relay_output_is_done(const struct relay_output *output);

/* Waits until it is done. */
void relay_output_free(struct relay_output *output);
