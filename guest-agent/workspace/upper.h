/* Reads a task's changes to the workspace from the overlay's upper layer (workspace_protocol.h). */
#pragma once

#include "common/frame.h"

/* Zeroed, with the descriptor set, it is ready. */
struct upper {
	int upper_fd;
	/* Of the last answer. */
	char *token;
	void *sent; /* a tsearch() tree of its files */
};

/*
 * Changes the calling thread's folder, and no other's. Nobody may be writing meanwhile. With a
 * "token" the disk must be synced too, or a later write to a mapped file would leave no trace.
 */
bool upper_send(struct upper *upper, const json_t *request, int sock, struct error *err);
