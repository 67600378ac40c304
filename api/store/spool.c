#include "api/store/spool.h"

#include <sodium.h>
#include <string.h>

#define TAG_BYTES crypto_aead_xchacha20poly1305_ietf_ABYTES

static const struct header {
	char magic[12];
	uint32_t version;
} current = { "MAYFLY-SPOOL", 1 };

struct record_head {
	uint32_t type, len;
};

struct nonce {
	uint64_t offset, zero[2];
};

void spool_release(struct spool *spool)
{
	close_fd(&spool->fd);
	sodium_memzero(&spool->key, sizeof(spool->key));
	buf_release(&spool->record);
}

uint64_t spool_cost(size_t len)
{
	return sizeof(struct header) + sizeof(struct record_head) + len + TAG_BYTES;
}

bool spool_append(struct spool *spool, const struct frame *frame, struct error *err)
{
	struct record_head head = { frame->type, (uint32_t)frame->len };
	struct buf *record = &spool->record;

	buf_truncate(record, 0);
	if (spool->offset == 0)
		buf_add(record, &current, sizeof(current));

	struct nonce nonce = { .offset = spool->offset + record->len };

	buf_add(record, &head, sizeof(head));
	crypto_aead_xchacha20poly1305_ietf_encrypt(
		(uint8_t *)buf_extend(record, frame->len + TAG_BYTES), NULL, (uint8_t *)frame->data,
		frame->len, (uint8_t *)&head, sizeof(head), NULL, (uint8_t *)&nonce,
		spool->key.bytes);
	if (!io_pwrite(spool->fd, record->data, record->len, spool->offset, err))
		return false;
	spool->offset += record->len;
	return true;
}

static bool read_header(struct spool *spool, struct error *err)
{
	struct header header;

	if (!io_pread(spool->fd, &header, sizeof(header), 0, err))
		return false;
	spool->offset = sizeof(header);
	return memcmp(&header, &current, sizeof(header)) == 0 || fail(err, "its header is wrong");
}

bool spool_read(struct spool *spool, struct frame *frame, uint64_t skipped, struct error *err)
{
	struct record_head head;

	if ((spool->offset == 0 && !read_header(spool, err)) ||
	    !io_pread(spool->fd, &head, sizeof(head), spool->offset, err))
		return false;
	if (head.type > FRAME_EXIT || head.len > FRAME_DATA_MAX)
		return fail(err, "a record is malformed");

	struct nonce nonce = { .offset = spool->offset };
	size_t box_len = head.len + TAG_BYTES;

	*frame = (struct frame){ .type = head.type };
	spool->offset += sizeof(head) + box_len;
	if (skipped & BIT(head.type))
		return true;

	buf_truncate(&spool->record, 0);

	uint8_t *box = (uint8_t *)buf_extend(&spool->record, box_len);

	if (!io_pread(spool->fd, box, box_len, nonce.offset + sizeof(head), err))
		return false;
	*frame = (struct frame){ head.type, (char *)box, head.len };
	return crypto_aead_xchacha20poly1305_ietf_decrypt(
		       box, NULL, NULL, box, box_len, (uint8_t *)&head, sizeof(head),
		       (uint8_t *)&nonce, spool->key.bytes) == 0 ||
	       fail(err, "a record has been changed");
}
