#include "api/firecracker/snapshot_file.h"

#include <sodium/crypto_generichash.h>
#include <string.h>

#include "api/firecracker/bounds.h"
#include "api/firecracker/host_files.h"
#include "common/io.h"

#define MAGIC "MayflyVM"

/* The blueprint follows, and the state takes the rest. */
struct header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t version;
	uint32_t blueprint_len;
	uint8_t checksum[crypto_generichash_BYTES];
};

static void sum(const struct buf *contents, uint8_t checksum[crypto_generichash_BYTES])
{
	crypto_generichash(checksum, crypto_generichash_BYTES, (const uint8_t *)buf_text(contents),
			   contents->len, NULL, 0);
}

bool snapshot_file_write(int fd, const json_t *blueprint, const struct buf *state,
			 struct error *err)
{
	struct header header = { .version = SNAPSHOT_FILE_VERSION };
	scoped_buf contents = { 0 };

	memcpy(header.magic, MAGIC, sizeof(header.magic));
	json_add_to_buf(&contents, blueprint);
	header.blueprint_len = (uint32_t)contents.len;
	buf_add(&contents, buf_text(state), state->len);
	sum(&contents, header.checksum);
	return io_pwrite(fd, &header, sizeof(header), 0, err) &&
	       io_pwrite(fd, contents.data, contents.len, sizeof(header), err);
}

static bool read_checked(int fd, struct header *header, struct buf *contents, struct error *err)
{
	uint8_t checksum[crypto_generichash_BYTES];

	if (!io_read(fd, header, sizeof(*header), WAIT_FOREVER, err) ||
	    memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0)
		return fail_as(err, ERROR_INVALID,
			       "not a snapshot of Mayfly's, which cannot load Firecracker's own");
	if (header->version != SNAPSHOT_FILE_VERSION)
		return fail_as(err, ERROR_INVALID, "its format is version %u, and ours is %d",
			       header->version, SNAPSHOT_FILE_VERSION);
	if (!io_read_rest(fd, SNAPSHOT_FILE_BYTES_MAX, contents, err))
		return false;
	sum(contents, checksum);
	return (header->blueprint_len <= contents->len &&
		memcmp(checksum, header->checksum, sizeof(checksum)) == 0) ||
	       fail_as(err, ERROR_DAMAGED, "it is cut short or damaged");
}

json_t *snapshot_file_read(const char *path, struct buf *state, struct error *err)
{
	scoped_fd int fd = open_image("snapshot", path, false, err);
	scoped_buf contents = { 0 };
	struct header header;

	if (fd < 0)
		return NULL;
	if (!read_checked(fd, &header, &contents, err)) {
		fail_context(err, "%.600s", path);
		return NULL;
	}
	buf_add(state, buf_text(&contents) + header.blueprint_len,
		contents.len - header.blueprint_len);
	return json_parse_object(buf_text(&contents), header.blueprint_len, err);
}
