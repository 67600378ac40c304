/* How the daemon seals and hashes what it stores: XChaCha20-Poly1305 and BLAKE2b, by libsodium. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#define CIPHER_HASH_CHARS 64

struct cipher_key {
	uint8_t bytes[32];
};

/* A key for one purpose, which tells nothing of `parent` or of the keys for others. */
struct cipher_key cipher_derive(const struct cipher_key *parent, const char *purpose);

/* As hexadecimal digits. With a `key`, nobody who lacks it can test a guess. */
void cipher_hash(const struct cipher_key *key, const void *bytes, size_t len,
		 char hash[CIPHER_HASH_CHARS + 1]);

/*
 * Base64 of a random nonce, the ciphertext and its tag; the caller frees it. It opens only with the
 * same `owner`, so it cannot be moved to another row.
 */
char *cipher_seal(const struct cipher_key *key, const char *owner, const void *bytes, size_t len);

/* Adds the bytes to `out`. False if the text, the key or the owner is wrong. */
bool cipher_open(const struct cipher_key *key, const char *owner, const char *sealed,
		 struct buf *out);
