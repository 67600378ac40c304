/*
 * The last so many items of a kind, numbered from 0. Adding one only copies it; its JSON is made
 * when somebody first reads it, and then serves all readers. Its user does the locking.
 */
#pragma once

#include "common/json.h"

struct reel {
	size_t capacity, item_bytes;
	json_t *(*describe)(const void *item); /* the rest starts zeroed */

	uint64_t end; /* the number of the next item */
	size_t room;  /* grows towards `capacity` */
	char *items;
	char **texts;
};

void reel_release(struct reel *reel);
void reel_add(struct reel *reel, const void *item);

/* The number of the oldest that it still has. */
uint64_t reel_start(const struct reel *reel);

/* Valid until the next reel_add(). */
const char *reel_text(struct reel *reel, uint64_t number);

/* Adds them all to `out` as a JSON array. */
void reel_print(struct reel *reel, bool newest_first, struct buf *out);
