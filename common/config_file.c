#include "common/config_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "common/io.h"
#include "common/scope.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t"
#define QUOTES "\"'"

static char *skip_blanks(char *text)
{
	return text + strspn(text, BLANKS);
}

/* Whether nothing but a comment follows. */
static bool is_spent(char *text)
{
	return strchr("#;", *skip_blanks(text)) != NULL;
}

/* Each cuts the value out of the rest of its line. */

static char *cut_bare_value(char *start)
{
	char *end = start;

	while (!is_spent(end)) {
		end = skip_blanks(end);
		end += strcspn(end, BLANKS);
	}
	*end = '\0';
	return start;
}

static char *cut_quoted_value(char *quote, struct error *err)
{
	char *end = strchr(quote + 1, *quote);

	if (!end || !is_spent(end + 1)) {
		fail_as(err, ERROR_INVALID, "a value that begins with %c must end with it", *quote);
		return NULL;
	}
	*end = '\0';
	return quote + 1;
}

static bool parse_entry(struct config_entry *entry, char *key, struct error *err)
{
	char *key_end = key + strcspn(key, BLANKS "=");
	char *equals = skip_blanks(key_end);

	if (key_end == key || *equals != '=')
		return fail_as(err, ERROR_INVALID, "expected KEY = VALUE, and not \"%.60s\"", key);

	char *value = skip_blanks(equals + 1);

	*key_end = '\0';
	for (char *letter = key; *letter; letter++)
		*letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
	entry->key = key;
	entry->value = strspn(value, QUOTES) ? cut_quoted_value(value, err) : cut_bare_value(value);
	return entry->value &&
	       (*entry->value || fail_as(err, ERROR_INVALID,
					 "%s has no value; give it one, or remove the line", key));
}

static bool add_entry(struct config_file *file, char *text, unsigned line, struct error *err)
{
	struct config_entry entry = { .line = line };

	if (!parse_entry(&entry, skip_blanks(text), err))
		return false;

	const struct config_entry *earlier = config_file_find(file, entry.key);

	if (earlier)
		return fail_as(err, ERROR_INVALID, "%s is already set on line %u", entry.key,
			       earlier->line);
	file->entries = xreallocarray(file->entries, file->count + 1, sizeof(entry));
	file->entries[file->count++] = entry;
	return true;
}

/* A line that was copied from a web page may have them. Within quotes they are meant. */
static void blank_no_break_spaces(char *line)
{
	const char *quote = line + strcspn(line, QUOTES);

	while ((line = strstr(line, NO_BREAK_SPACE)) && line < quote)
		memset(line, ' ', strlen(NO_BREAK_SPACE));
}

static char *cut_line(char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");

	*rest = *end ? end + 1 + starts_with(end, "\r\n") : NULL;
	*end = '\0';
	return line;
}

bool config_file_read(struct config_file *file, const char *path, struct error *err)
{
	*file = (struct config_file){ .path = path };
	if (!io_read_file(AT_FDCWD, path, CONFIG_BYTES_MAX, &file->text, err))
		return false;
	if (strlen(buf_text(&file->text)) != file->text.len)
		return fail_as(err, ERROR_INVALID, "%s is not UTF-8 text; save it as that", path);

	char *rest = file->text.data;

	if (rest && starts_with(rest, BYTE_ORDER_MARK))
		rest += strlen(BYTE_ORDER_MARK);
	for (unsigned line = 1; rest; line++) {
		char *text = cut_line(&rest);

		blank_no_break_spaces(text);
		if (!is_spent(text) && !add_entry(file, text, line, err))
			return config_file_blame(file, line, err);
	}
	return true;
}

void config_file_release(struct config_file *file)
{
	buf_release(&file->text);
	free(file->entries);
}

const struct config_entry *config_file_find(const struct config_file *file, const char *key)
{
	for (size_t i = 0; i < file->count; i++)
		if (streq(file->entries[i].key, key))
			return &file->entries[i];
	return NULL;
}

bool config_file_blame(const struct config_file *file, unsigned line, struct error *err)
{
	return fail_context(err, "%s:%u", file->path, line);
}
