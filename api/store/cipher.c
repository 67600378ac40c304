#include "api/store/cipher.h"

#include <sodium.h>
#include <string.h>

#include "common/scope.h"

#define NONCE_BYTES crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define TAG_BYTES crypto_aead_xchacha20poly1305_ietf_ABYTES
#define BASE64 sodium_base64_VARIANT_ORIGINAL

struct cipher_key cipher_derive(const struct cipher_key *parent, const char *purpose)
{
	struct cipher_key key;

	crypto_generichash(key.bytes, sizeof(key.bytes), (const uint8_t *)purpose, strlen(purpose),
			   parent->bytes, sizeof(parent->bytes));
	return key;
}

void cipher_hash(const struct cipher_key *key, const void *bytes, size_t len,
		 char hash[CIPHER_HASH_CHARS + 1])
{
	uint8_t digest[CIPHER_HASH_CHARS / 2];

	crypto_generichash(digest, sizeof(digest), bytes, len, key ? key->bytes : NULL,
			   key ? sizeof(key->bytes) : 0);
	sodium_bin2hex(hash, CIPHER_HASH_CHARS + 1, digest, sizeof(digest));
}

char *cipher_seal(const struct cipher_key *key, const char *owner, const void *bytes, size_t len)
{
	size_t box_len = NONCE_BYTES + len + TAG_BYTES;
	size_t text_size = sodium_base64_encoded_len(box_len, BASE64);
	scoped_heap uint8_t *box = xcalloc(box_len, 1);

	random_fill(box, NONCE_BYTES);
	crypto_aead_xchacha20poly1305_ietf_encrypt(box + NONCE_BYTES, NULL, bytes, len,
						   (const uint8_t *)owner, strlen(owner), NULL, box,
						   key->bytes);
	return sodium_bin2base64(xcalloc(text_size, 1), text_size, box, box_len, BASE64);
}

bool cipher_open(const struct cipher_key *key, const char *owner, const char *sealed,
		 struct buf *out)
{
	size_t len = strlen(sealed);
	scoped_heap uint8_t *box = xcalloc(len, 1);

	if (sodium_base642bin(box, len, sealed, len, NULL, &len, NULL, BASE64) < 0 ||
	    len < NONCE_BYTES + TAG_BYTES)
		return false;
	return crypto_aead_xchacha20poly1305_ietf_decrypt(
		       (uint8_t *)buf_extend(out, len - NONCE_BYTES - TAG_BYTES), NULL, NULL,
		       box + NONCE_BYTES, len - NONCE_BYTES, (const uint8_t *)owner, strlen(owner),
		       box, key->bytes) == 0;
}
