#include "api/core/source_text.h"

#include <iconv.h>
#include <string.h>

/* UTF-32LE's begins with UTF-16LE's, so it comes first. */
static const struct mark {
	const char *bytes;
	size_t len;
	const char *encoding;
} marks[] = {
	{ "\xef\xbb\xbf", 3, NULL },	   { "\xff\xfe\0\0", 4, "UTF-32LE" },
	{ "\0\0\xfe\xff", 4, "UTF-32BE" }, { "\xff\xfe", 2, "UTF-16LE" },
	{ "\xfe\xff", 2, "UTF-16BE" },
};

static bool convert(const char *encoding, char *in, size_t in_left, struct buf *out,
		    struct error *err)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	size_t out_left = in_left / 2 * 3;
	char *end = buf_extend(out, out_left);

	if ((intptr_t)converter == -1)
		return fail_as(err, ERROR_INVALID, "\"code\" is %s; save it as UTF-8", encoding);
	iconv(converter, &in, &in_left, &end, &out_left);
	iconv_close(converter);
	buf_truncate(out, out->len - out_left);
	return in_left == 0 ||
	       fail_as(err, ERROR_INVALID, "\"code\" begins as %s but is not; save it as UTF-8",
		       encoding);
}

bool source_text_decode(struct buf *code, struct error *err)
{
	for (const struct mark *mark = marks; mark < marks + ARRAY_LEN(marks); mark++) {
		if (code->len < mark->len || memcmp(code->data, mark->bytes, mark->len) != 0)
			continue;

		scoped_buf marked = *code;
		char *text = marked.data + mark->len;

		*code = (struct buf){ 0 };
		if (mark->encoding)
			return convert(mark->encoding, text, marked.len - mark->len, code, err);
		buf_add(code, text, marked.len - mark->len);
		break;
	}
	return true;
}

void source_text_fix_line_ends(struct buf *code, bool all_lines)
{
	const char *first_end = memchr(buf_text(code), '\n', code->len);
	size_t kept = 0;

	if (!first_end || first_end == code->data || first_end[-1] != '\r')
		return;
	for (const char *at = code->data; at < code->data + code->len; at++)
		if (at[0] != '\r' || at[1] != '\n' || (at > first_end && !all_lines))
			code->data[kept++] = *at;
	buf_truncate(code, kept);
}
