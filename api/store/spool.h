/*
 * The frames of a kept run, sealed, in a blob that may be read while it grows.
 *
 * After "MAYFLY-SPOOL" and a 32-bit version come records: a 32-bit type, a 32-bit length, that many
 * bytes of ciphertext and a 16-byte tag. Numbers are little-endian. A record's nonce is its offset,
 * so its key must serve one spool only.
 */
#pragma once

#include "api/store/cipher.h"
#include "common/frame.h"

/* One reader's or the writer's place. Zero `offset` is the start. */
struct spool {
	int fd;
	struct cipher_key key;
	uint64_t offset;
	struct buf record;
};

/* Closes the descriptor, unless it is -1. */
void spool_release(struct spool *spool);

/* The most by which a frame of `len` bytes moves the offset. */
uint64_t spool_cost(size_t len);

/* A failure leaves the offset alone. */
bool spool_append(struct spool *spool, const struct frame *frame, struct error *err);

/*
 * Takes the next frame, whose bytes are valid until the next call. If its type is among `skipped`,
 * a set of bits, it is neither read nor checked, and comes with no bytes.
 */
bool spool_read(struct spool *spool, struct frame *frame, uint64_t skipped, struct error *err);
