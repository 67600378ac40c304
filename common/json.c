#include "common/json.h"

#include <sodium/utils.h>
#include <string.h>

#include "common/bounds.h"
#include "common/scope.h"
#include "common/text.h"

#define BASE64 sodium_base64_VARIANT_ORIGINAL
#define BASE64_ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
#define LINE_ENDS "\r\n"

/* A value costs jansson a hundred times its shortest text, so count before parsing. */
static bool check_shape(const char *text, size_t len, struct error *err)
{
	size_t values = 0;
	long depth = 0;
	bool in_string = false;

	for (size_t at = 0; at < len; at++) {
		char c = text[at];

		if (c == '"')
			in_string = !in_string;
		else if (in_string)
			at += c == '\\';
		else if (c == ']' || c == '}')
			depth--;
		else if ((c == '[' || c == '{') && ++depth > JSON_DEPTH_MAX)
			return fail_as(err, ERROR_INVALID, "the JSON nests more than %d deep",
				       JSON_DEPTH_MAX);
		else if ((c == '[' || c == ':' || c == ',') && ++values > JSON_VALUES_MAX)
			return fail_as(err, ERROR_TOO_LARGE,
				       "the JSON has more than %d keys and values",
				       JSON_VALUES_MAX);
	}
	return true;
}

json_t *json_parse(const char *text, size_t len, struct error *err)
{
	static const char bom[] = { '\xef', '\xbb', '\xbf' };
	json_error_t problem;

	if (len >= sizeof(bom) && memcmp(text, bom, sizeof(bom)) == 0) {
		text += sizeof(bom);
		len -= sizeof(bom);
	}
	if (!check_shape(text, len, err))
		return NULL;

	json_t *value = json_loadb(
		text, len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);

	if (!value)
		fail_as(err, ERROR_INVALID, "malformed JSON at line %d, column %d: %s",
			problem.line, problem.column, problem.text);
	return value;
}

json_t *json_parse_object(const char *text, size_t len, struct error *err)
{
	scoped_json *value = json_parse(text, len, err);

	if (json_is_object(value))
		return take(value);
	if (value)
		fail_as(err, ERROR_INVALID, "the JSON must be an object");
	return NULL;
}

static int add_piece(const char *piece, size_t len, void *out)
{
	buf_add(out, piece, len);
	return 0;
}

void json_add_to_buf(struct buf *out, const json_t *value)
{
	json_dump_callback(value, add_piece, out,
			   JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

static json_t *repaired_string(const char *bytes, size_t len)
{
	scoped_buf text = { 0 };

	text_add_repaired(&text, bytes, len);
	return json_stringn_nocheck(buf_text(&text), text.len);
}

json_t *json_text(const char *text)
{
	return repaired_string(text, strlen(text));
}

const char *json_get_text(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

void json_set_bytes(json_t *object, const char *key, const char *bytes, size_t len)
{
	if (text_is_utf8(bytes, len)) {
		json_object_set_new(object, key, json_stringn_nocheck(len ? bytes : "", len));
		return;
	}

	size_t size = sodium_base64_encoded_len(len, BASE64);
	scoped_heap char *exact_key = xasprintf("%s_base64", key);
	scoped_heap char *exact = xcalloc(size, 1);

	sodium_bin2base64(exact, size, (const unsigned char *)bytes, len, BASE64);
	json_object_set_new(object, key, repaired_string(bytes, len));
	json_object_set_new(object, exact_key, json_stringn_nocheck(exact, size - 1));
}

/* libsodium by itself would skip a NUL, and take any byte above 127 for a slash. */
static bool add_decoded(struct buf *out, const char *text, size_t len)
{
	size_t start = out->len, decoded_len;

	if (strspn(text, BASE64_ALPHABET "=" LINE_ENDS) != len ||
	    sodium_base642bin((unsigned char *)buf_extend(out, len), len, text, len, LINE_ENDS,
			      &decoded_len, NULL, BASE64) < 0)
		return false;
	buf_truncate(out, start + decoded_len);
	return true;
}

bool json_get_bytes(const json_t *object, const char *key, struct buf *out, struct error *err)
{
	scoped_heap char *exact_key = xasprintf("%s_base64", key);
	const json_t *exact = json_object_get(object, exact_key);
	const json_t *value = exact ? exact : json_object_get(object, key);
	size_t len = json_string_length(value);

	if (!value)
		return true;
	if (!json_is_string(value))
		return fail_as(err, ERROR_INVALID, "\"%s\" must be a string",
			       exact ? exact_key : key);
	if (!exact) {
		buf_add(out, json_string_value(value), len);
		return true;
	}
	return add_decoded(out, json_string_value(value), len) ||
	       fail_as(err, ERROR_INVALID, "\"%s\" is not padded, standard base64", exact_key);
}

bool json_is_whole(const json_t *value, int64_t min, int64_t max, int64_t *number)
{
	double real = json_number_value(value);
	bool is_exact = json_is_real(value) && real > -0x1p53 && real < 0x1p53 &&
			real == (double)(int64_t)real;
	int64_t whole = is_exact ? (int64_t)real : json_integer_value(value);

	if (!(is_exact || json_is_integer(value)) || whole < min || whole > max)
		return false;
	*number = whole;
	return true;
}
