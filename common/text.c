#include "common/text.h"

#include <stdio.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* Well-formed sequences, by the Unicode Standard's table 3-7. Later bytes are 0x80 to 0xbf. */
static const struct form {
	uint8_t first_min, first_max, second_min, second_max, len;
} forms[] = {
	{ 0xc2, 0xdf, 0x80, 0xbf, 2 }, { 0xe0, 0xe0, 0xa0, 0xbf, 3 }, { 0xe1, 0xec, 0x80, 0xbf, 3 },
	{ 0xed, 0xed, 0x80, 0x9f, 3 }, { 0xee, 0xef, 0x80, 0xbf, 3 }, { 0xf0, 0xf0, 0x90, 0xbf, 4 },
	{ 0xf1, 0xf3, 0x80, 0xbf, 4 }, { 0xf4, 0xf4, 0x80, 0x8f, 4 },
};

/*
 * The length of the character at `text`, which exceeds `len` if it is cut; 0 if it is ill-formed.
 */
static size_t character_len(const char *text, size_t len)
{
	const uint8_t *bytes = (const uint8_t *)text;

	if (bytes[0] < 0x80)
		return 1;
	for (const struct form *form = forms; form < forms + ARRAY_LEN(forms); form++) {
		if (bytes[0] < form->first_min || bytes[0] > form->first_max)
			continue;
		if (len > 1 && (bytes[1] < form->second_min || bytes[1] > form->second_max))
			return 0;
		for (size_t i = 2; i < MIN(len, form->len); i++)
			if ((bytes[i] & 0xc0) != 0x80)
				return 0;
		return form->len;
	}
	return 0;
}

static size_t well_formed_prefix(const char *bytes, size_t len)
{
	size_t at = 0;

	while (at < len) {
		size_t step = character_len(bytes + at, len - at);

		if (step == 0 || step > len - at)
			break;
		at += step;
	}
	return at;
}

bool text_is_utf8(const char *bytes, size_t len)
{
	return well_formed_prefix(bytes, len) == len;
}

void text_add_repaired(struct buf *out, const char *bytes, size_t len)
{
	for (size_t at = 0; at < len; at++) {
		size_t good = well_formed_prefix(bytes + at, len - at);

		buf_add(out, bytes + at, good);
		at += good;
		if (at < len)
			buf_add_text(out, REPLACEMENT);
	}
}

/* The character at `text` if it breaks a line or turns its direction, and else 0. */
static unsigned layout_control(const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;
	unsigned code =
		bytes[0] == 0xe2 ? 0x2000 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU) : 0;

	return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

void text_add_printable(struct buf *out, const char *bytes, size_t len)
{
	scoped_buf text = { 0 };

	text_add_repaired(&text, bytes, len);
	for (size_t at = 0; at < text.len; at++) {
		uint8_t byte = (uint8_t)text.data[at];
		bool is_c1 = byte == 0xc2 && (uint8_t)text.data[at + 1] < 0xa0;
		char escape[sizeof("\\uNNNN")];

		if (is_c1)
			byte = (uint8_t)text.data[++at];
		if (layout_control(text.data + at)) {
			snprintf(escape, sizeof(escape), "\\u%04x",
				 layout_control(text.data + at) & 0xffff);
			buf_add_text(out, escape);
			at += 2;
		} else if (is_c1 || byte == 0x7f || (byte < ' ' && byte != '\n' && byte != '\t')) {
			snprintf(escape, sizeof(escape), "\\x%02x", byte);
			buf_add_text(out, escape);
		} else {
			buf_add(out, &byte, 1);
		}
	}
}

size_t text_unfinished_tail(const char *bytes, size_t len)
{
	for (size_t tail = 1; tail <= MIN(len, 3); tail++)
		if (character_len(bytes + len - tail, tail) > tail)
			return tail;
	return 0;
}
