/*
 * Runs that outlive their request. Each has a thread that stores its events, for replay.h to read.
 * Any thread may call.
 */
#pragma once

#include <sys/queue.h>

#include "api/core/run.h"
#include "api/store/spool.h"

/* What it is given must outlive it. */
struct keeper *keeper_new(const struct records *records);

/* Waits for the threads, whose runs must have ended. */
void keeper_free(struct keeper *keeper);

/* A hold on an idempotency key, from a request's arrival until its run is recorded. */
struct claim {
	LIST_ENTRY(claim) entry;
	struct keeper *keeper; /* NULL unless it is held */
	char key_hash[CIPHER_HASH_CHARS + 1], request_hash[CIPHER_HASH_CHARS + 1];
	char earlier_run[SANDBOX_ID_CHARS + 1]; /* empty if the key is new */
};

/*
 * Claims `key`, or finds the run that it started. Waits while another request holds it. The same
 * key with another `request` is ERROR_CONFLICT. `claim` starts zeroed.
 */
bool keeper_claim(struct keeper *keeper, const struct tenant *tenant, const char *key,
		  const struct buf *request, int client_fd, struct claim *claim, struct error *err);
void claim_release(struct claim *claim);

/*
 * Takes a run that has its files, records it durably with its `claim`, if that is held, and starts
 * it. On failure the run stays the caller's.
 */
bool keeper_start(struct keeper *keeper, struct run *run, struct claim *claim, struct error *err);

/* Somebody who wants to hear when a run has stored more, or has finished. */
struct follower {
	LIST_ENTRY(follower) entry;
	const char *run;
	int bell_fd; /* an eventfd */
};

void keeper_follow(struct keeper *keeper, struct follower *follower);
void keeper_unfollow(struct keeper *keeper, struct follower *follower);

/* How much a run has stored. False once it has finished; its record then has the answer. */
bool keeper_progress(struct keeper *keeper, const char *id, uint64_t *bytes);

/* The key of a run's spool. */
struct cipher_key kept_output_key(const struct tenant *tenant, const char *id);
