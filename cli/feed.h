/* The sending half of a run's stream, on a thread of its own: files, the start, then input. */
#pragma once

#include "cli/copy_in.h"

/* Takes `files`, which may be NULL, over; on failure too. `sock` stays the caller's. */
struct feed *feed_start(int sock, struct copy_in *files, bool with_input, struct error *err);

/* Whether the feed has hung up for a failure on this side, which `err` then describes. */
bool feed_failed(const struct feed *feed, struct error *err);

/* Hangs up. Does not wait for the thread, which may be stuck in a read of standard input. */
void feed_stop(struct feed *feed);
DEFINE_SCOPED(feed, feed_stop);
