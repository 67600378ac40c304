#include "vmm/state.h"

#include <string.h>

#include "common/io.h"

static const struct header {
	char magic[12];
	uint32_t version;
} current = { "MAYFLY-STATE", 4 };

void state_bytes(struct state *state, void *bytes, size_t len)
{
	if (!state->loading)
		buf_add(&state->bytes, bytes, len);
	else if (state->at + len <= state->bytes.len)
		memcpy(bytes, buf_text(&state->bytes) + state->at, len);
	else
		memset(bytes, 0, len);
	state->at += len;
}

void state_begin_save(struct state *state)
{
	struct header header = current;

	state_field(state, header);
}

bool state_end_save(const struct state *state, int fd, struct error *err)
{
	return io_pwrite(fd, state->bytes.data, state->bytes.len, 0, err) ||
	       fail_context(err, "the snapshot's state");
}

bool state_begin_load(struct state *state, int fd, struct error *err)
{
	if (!io_read_rest(fd, STATE_BYTES_MAX, &state->bytes, err))
		return fail_context(err, "the snapshot's state");
	return state_begin_load_bytes(state, err);
}

bool state_begin_load_bytes(struct state *state, struct error *err)
{
	struct header header = { 0 };

	state->loading = true;
	state_field(state, header);
	if (memcmp(header.magic, current.magic, sizeof(header.magic)) != 0)
		return fail_damaged(err, "its state has no header");
	if (header.version != current.version)
		return fail_as(err, ERROR_CONFLICT,
			       "the snapshot has format %u, and this VMM reads %u", header.version,
			       current.version);
	return true;
}

bool state_end_load(const struct state *state, struct error *err)
{
	return state->at == state->bytes.len || fail_damaged(err, "its state has the wrong length");
}

void state_release(struct state *state)
{
	buf_release(&state->bytes);
}
