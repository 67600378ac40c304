#include "api/v1/lazy_json.h"

#include <sodium.h>
#include <string.h>

#include "common/scope.h"
#include "common/text.h"

#define STEP_BYTES KiB(48) /* a multiple of 3, so that base64 needs no padding in between */
#define BASE64 sodium_base64_VARIANT_ORIGINAL

struct lazy_piece {
	size_t (*encode)(struct buf *out, const char *bytes, size_t len, bool is_last);
	const struct buf *source; /* NULL for the syntax */
	size_t start, len;
};

/* Each returns how many bytes it has used. */

static size_t as_syntax(struct buf *out, const char *bytes, size_t len, bool is_last)
{
	(void)is_last;
	buf_add(out, bytes, len);
	return len;
}

static size_t as_text(struct buf *out, const char *bytes, size_t len, bool is_last)
{
	scoped_buf text = { 0 };
	scoped_buf quoted = { 0 };

	len -= is_last ? 0 : text_unfinished_tail(bytes, len);
	text_add_repaired(&text, bytes, len);

	scoped_json *string = json_stringn_nocheck(buf_text(&text), text.len);

	json_add_to_buf(&quoted, string);
	buf_add(out, quoted.data + 1, quoted.len - 2);
	return len;
}

static size_t as_base64(struct buf *out, const char *bytes, size_t len, bool is_last)
{
	size_t size = sodium_base64_encoded_len(len, BASE64);

	(void)is_last;
	sodium_bin2base64(buf_extend(out, size - 1), size, (const uint8_t *)bytes, len, BASE64);
	return len;
}

void lazy_json_release(struct lazy_json *json)
{
	buf_release(&json->syntax);
	free(json->pieces);
	*json = (struct lazy_json){ 0 };
}

static void add_piece(struct lazy_json *json, struct lazy_piece piece)
{
	if (json->count > 0 && !json->pieces[json->count - 1].source && !piece.source) {
		json->pieces[json->count - 1].len += piece.len;
		return;
	}
	if (json->count == json->capacity) {
		json->capacity = MAX(2 * json->capacity, 16);
		json->pieces = xreallocarray(json->pieces, json->capacity, sizeof(piece));
	}
	json->pieces[json->count++] = piece;
}

void lazy_json_add(struct lazy_json *json, const char *syntax)
{
	add_piece(json, (struct lazy_piece){ as_syntax, NULL, json->syntax.len, strlen(syntax) });
	buf_add_text(&json->syntax, syntax);
}

void lazy_json_open(struct lazy_json *json, const json_t *object)
{
	scoped_buf text = { 0 };

	json_add_to_buf(&text, object);
	buf_truncate(&text, text.len - strlen("}"));
	lazy_json_add(json, text.data);
}

static void add_member(struct lazy_json *json, const char *key, const char *suffix,
		       struct lazy_piece value)
{
	scoped_heap char *opening = xasprintf(",\"%s%s\":\"", key, suffix);

	lazy_json_add(json, opening);
	add_piece(json, value);
	lazy_json_add(json, "\"");
}

void lazy_json_add_bytes(struct lazy_json *json, const char *key, const struct buf *bytes,
			 size_t start, size_t len)
{
	add_member(json, key, "", (struct lazy_piece){ as_text, bytes, start, len });
	if (!text_is_utf8(buf_text(bytes) + start, len))
		add_member(json, key, "_base64",
			   (struct lazy_piece){ as_base64, bytes, start, len });
}

bool lazy_json_read(struct lazy_json *json, struct buf *out)
{
	if (json->next == json->count)
		return false;

	struct lazy_piece *piece = &json->pieces[json->next];
	const char *bytes = buf_text(piece->source ? piece->source : &json->syntax) + piece->start;
	size_t used =
		piece->encode(out, bytes, MIN(piece->len, STEP_BYTES), piece->len <= STEP_BYTES);

	piece->start += used;
	piece->len -= used;
	json->next += piece->len == 0;
	return true;
}
