#include "cli/template/dockerfile.h"

#include <stdio.h>
#include <string.h>

#include "cli/template/lines.h"
#include "cli/template/words.h"
#include "common/bounds.h"
#include "common/text.h"

#define ONE_STAGE "build each stage as a template of its own, or import the finished image"

/* Each fills in the `words` of `it` from `rest`, which is what follows its flags. */
typedef bool read_fn(struct instruction *it, const char *rest, char escape, struct error *err);

static bool read_words(struct instruction *it, const char *rest, char escape, struct error *err)
{
	(void)err;
	it->words = words_split(rest, escape);
	return true;
}

static bool read_whole(struct instruction *it, const char *rest, char escape, struct error *err)
{
	(void)escape, (void)err;
	it->words = json_pack("[s]", rest);
	return true;
}

static const char *word_at(const json_t *words, size_t index)
{
	return json_string_value(json_array_get(words, index));
}

static bool read_from(struct instruction *it, const char *rest, char escape, struct error *err)
{
	scoped_json *words = words_split(rest, escape);
	size_t count = json_array_size(words);

	it->words = json_pack("[O]", json_array_get(words, 0));
	return count == 1 || (count == 3 && strcasecmp(word_at(words, 1), "AS") == 0) ||
	       fail_as(err, ERROR_INVALID, "FROM takes one template or image");
}

/* A first word without "=" makes it the old form, where all the rest is one value. */
static bool read_env(struct instruction *it, const char *rest, char escape, struct error *err)
{
	size_t len = strcspn(rest, WORDS_BLANKS "=");
	const char *value = rest + len + strspn(rest + len, WORDS_BLANKS);

	if (rest[len] != '=' && *value)
		it->words = json_pack("[s%++]", rest, len, "=", value);
	else
		it->words = words_split(rest, escape);
	for (size_t i = 0; i < json_array_size(it->words); i++)
		if (!strchr(word_at(it->words, i), '='))
			return fail_as(err, ERROR_INVALID,
				       "\"%s\" is not NAME=VALUE; quote a value that has blanks",
				       word_at(it->words, i));
	return true;
}

/* NULL unless `rest` is the JSON form. What only resembles that, as `[ -f x ]` does, is not. */
static json_t *json_form(const char *rest)
{
	scoped_json *array = *rest == '[' ? json_loads(rest, 0, NULL) : NULL;

	for (size_t i = 0; i < json_array_size(array); i++)
		if (!word_at(array, i))
			return NULL;
	return take(array);
}

/* The lines of a here-document would be read as instructions. "<<<" and a shift are none. */
static bool refuse_heredoc(const char *rest, char escape, struct error *err)
{
	scoped_json *words = words_split(rest, escape);

	for (size_t i = 0; i < json_array_size(words) && !strstr(word_at(words, i), "(("); i++) {
		const char *word = word_at(words, i) + strspn(word_at(words, i), "0123456789");

		if (starts_with(word, "<<") && word[2] != '<')
			return fail_as(err, ERROR_INVALID,
				       "here-documents are not supported; COPY a file instead");
	}
	return true;
}

static bool read_copy(struct instruction *it, const char *rest, char escape, struct error *err)
{
	it->words = json_form(rest) ?: words_split(rest, escape);
	return refuse_heredoc(rest, escape, err) &&
	       (json_array_size(it->words) > 1 ||
		fail_as(err, ERROR_INVALID, "COPY needs a source and a destination"));
}

static bool read_run(struct instruction *it, const char *rest, char escape, struct error *err)
{
	it->words = json_form(rest);
	if (it->words)
		return json_array_size(it->words) > 0 ||
		       fail_as(err, ERROR_INVALID, "RUN needs a program");
	it->words = json_pack("[s, s, s]", "/bin/sh", "-c", rest);
	return refuse_heredoc(rest, escape, err);
}

static const struct keyword {
	const char *name;
	enum verb verb;
	read_fn *read;
	const char *flags[4];
	const char *refusal; /* what to do instead */
} keywords[] = {
	{ "FROM", VERB_FROM, read_from, .flags = { "platform" } },
	{ "ARG", VERB_ARG, .read = read_words },
	{ "ENV", VERB_ENV, .read = read_env },
	{ "USER", VERB_USER, .read = read_whole },
	{ "WORKDIR", VERB_WORKDIR, .read = read_whole },
	{ "COPY", VERB_COPY, read_copy, .flags = { "chown", "chmod", "link" } },
	{ "RUN", VERB_RUN, .read = read_run },

	{ "CMD", .verb = VERB_SKIPPED },
	{ "ENTRYPOINT", .verb = VERB_SKIPPED },
	{ "EXPOSE", .verb = VERB_SKIPPED },
	{ "HEALTHCHECK", .verb = VERB_SKIPPED },
	{ "LABEL", .verb = VERB_SKIPPED },
	{ "MAINTAINER", .verb = VERB_SKIPPED },
	{ "STOPSIGNAL", .verb = VERB_SKIPPED },
	{ "VOLUME", .verb = VERB_SKIPPED },

	{ "ADD", .refusal = "use COPY for files, and RUN to download or unpack them" },
	{ "ONBUILD", .refusal = "put the instruction in the Dockerfiles that build on this one" },
	{ "SHELL", .refusal = "name the shell in each RUN: RUN [\"bash\", \"-c\", \"...\"]" },
};

static const struct keyword *find_keyword(const char *text, size_t len, struct error *err)
{
	for (const struct keyword *it = keywords; it < keywords + ARRAY_LEN(keywords); it++) {
		if (strlen(it->name) != len || strncasecmp(it->name, text, len) != 0)
			continue;
		if (!it->refusal)
			return it;
		fail_as(err, ERROR_INVALID, "%s is not supported; %s", it->name, it->refusal);
		return NULL;
	}
	fail_as(err, ERROR_INVALID, "\"%.*s\" is no instruction", (int)MIN(len, 100), text);
	return NULL;
}

static bool takes_flag(const struct keyword *keyword, const char *name, struct error *err)
{
	for (const char *const *flag = keyword->flags; *flag; flag++)
		if (streq(*flag, name))
			return true;
	return fail_as(err, ERROR_INVALID, "%s --%s is not supported%s", keyword->name, name,
		       streq(name, "from") ? "; " ONE_STAGE : "");
}

/* Takes them off the front of `*rest`. */
static bool read_flags(struct instruction *it, const struct keyword *keyword, const char **rest,
		       struct error *err)
{
	while (starts_with(*rest, "--")) {
		size_t len = strcspn(*rest, WORDS_BLANKS);
		scoped_heap char *name = xasprintf("%.*s", (int)len - 2, *rest + 2);
		char *value = name;

		strsep(&value, "=");
		if (!takes_flag(keyword, name, err))
			return false;
		json_object_set_new(it->flags, name, json_string(value ?: ""));
		*rest += len + strspn(*rest + len, WORDS_BLANKS);
	}
	return **rest || fail_as(err, ERROR_INVALID, "%s needs something after it", keyword->name);
}

static bool is_sound(const json_t *word, char escape, struct error *err)
{
	scoped_heap char *value = words_expand(json_string_value(word), escape, NULL, err);

	return value;
}

static bool check_syntax(const struct instruction *it, char escape, struct error *err)
{
	const char *name;
	json_t *word;

	for (size_t i = 0; it->verb != VERB_RUN && i < json_array_size(it->words); i++)
		if (!is_sound(json_array_get(it->words, i), escape, err))
			return false;
	json_object_foreach(it->flags, name, word)
		if (!is_sound(word, escape, err))
			return false;
	return true;
}

static bool has_from(const struct dockerfile *file)
{
	for (size_t i = 0; i < file->count; i++)
		if (file->instructions[i].verb == VERB_FROM)
			return true;
	return false;
}

static bool check_place(const struct dockerfile *file, const struct keyword *keyword,
			struct error *err)
{
	if (file->count == DOCKERFILE_INSTRUCTIONS_MAX)
		return fail_as(err, ERROR_TOO_LARGE, "there are more than %d instructions",
			       DOCKERFILE_INSTRUCTIONS_MAX);
	if (keyword->verb == VERB_FROM && has_from(file))
		return fail_as(err, ERROR_INVALID, "a second FROM is not supported; " ONE_STAGE);
	return keyword->verb == VERB_FROM || keyword->verb == VERB_ARG || has_from(file) ||
	       fail_as(err, ERROR_INVALID, "only ARG may come before FROM, not %s", keyword->name);
}

static bool add_instruction(struct dockerfile *file, const char *text, unsigned line,
			    struct error *err)
{
	size_t len = strcspn(text, WORDS_BLANKS);
	const struct keyword *keyword = find_keyword(text, len, err);
	const char *rest = text + len + strspn(text + len, WORDS_BLANKS);

	if (!keyword || !check_place(file, keyword, err))
		return false;
	file->instructions =
		xreallocarray(file->instructions, file->count + 1, sizeof(struct instruction));

	struct instruction *it = &file->instructions[file->count++];

	*it = (struct instruction){ keyword->verb, keyword->name, line, xstrdup(rest),
				    .flags = json_object() };
	if (!keyword->read)
		return true;
	if (!text_is_utf8(rest, strlen(rest)))
		return fail_as(err, ERROR_INVALID, "it is not UTF-8; save the file as that");
	return read_flags(it, keyword, &rest, err) && keyword->read(it, rest, file->escape, err) &&
	       check_syntax(it, file->escape, err);
}

/* Whether `line` is a parser directive. Those stand at the very top, and look like comments. */
static bool read_directive(struct dockerfile *file, const char *line)
{
	char name[16], value;

	if (sscanf(line, " # %15[A-Za-z] = %c", name, &value) != 2)
		return false;
	if (strcasecmp(name, "escape") != 0)
		return strcasecmp(name, "syntax") == 0 || strcasecmp(name, "check") == 0;
	file->escape = value;
	return true;
}

/*
 * Adds `line`, and returns whether the next one continues it. A doubled escape does not ask that.
 */
static bool add_line(struct buf *text, const char *line, char escape)
{
	size_t len = strlen(line);

	while (len > 0 && strchr(" \t", line[len - 1]))
		len--;

	bool goes_on = len > 0 && line[len - 1] == escape && (len == 1 || line[len - 2] != escape);

	buf_add(text, line, len - goes_on);
	return goes_on;
}

static bool is_blank_or_comment(const char *line)
{
	line += strspn(line, WORDS_BLANKS);
	return !*line || *line == '#';
}

/* Reads the instruction that begins with `line`. Comments and empty lines may stand within it. */
static bool read_instruction(struct dockerfile *file, struct lines *lines, const char *line,
			     struct error *err)
{
	unsigned first = lines->number;
	scoped_buf text = { 0 };

	while (line && (is_blank_or_comment(line) || add_line(&text, line, file->escape)))
		line = lines_next(lines);
	return is_blank_or_comment(buf_text(&text)) ||
	       add_instruction(file, lines_trim(text.data), first, err) ||
	       fail_context(err, "%s:%u", file->name, first);
}

static bool read_lines(struct dockerfile *file, struct lines *lines, struct error *err)
{
	const char *line = lines_next(lines);

	for (; line && read_directive(file, line); line = lines_next(lines))
		if (file->escape != '\\' && file->escape != '`')
			return fail_as(err, ERROR_INVALID, "%s:%u: the escape must be \\ or `",
				       file->name, lines->number);
	for (; line; line = lines_next(lines))
		if (!is_blank_or_comment(line) && !read_instruction(file, lines, line, err))
			return false;
	return has_from(file) || fail_as(err, ERROR_INVALID, "%s: it has no FROM", file->name);
}

struct dockerfile *dockerfile_parse(const char *name, const char *text, size_t len,
				    struct error *err)
{
	scoped(lines) *lines = lines_open(text, len, err);
	scoped(dockerfile) *file = NEW(struct dockerfile);

	file->name = xstrdup(name);
	file->escape = '\\';
	if (!lines)
		fail_context(err, "%s", name);
	return lines && read_lines(file, lines, err) ? take(file) : NULL;
}

void dockerfile_free(struct dockerfile *file)
{
	for (size_t i = 0; i < file->count; i++) {
		free(file->instructions[i].text);
		json_decref(file->instructions[i].words);
		json_decref(file->instructions[i].flags);
	}
	free(file->instructions);
	free(file->name);
	free(file);
}
