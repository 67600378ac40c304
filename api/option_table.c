#include "api/option_table.h"

#include <grp.h>
#include <string.h>

#include "common/scope.h"
#include "common/units.h"

#define DASHES "--"

static bool parse_flag(const char *value, bool *flag, struct error *err)
{
	static const char *const words[][2] = {
		{ "no", "yes" }, { "false", "true" }, { "off", "on" }, { "0", "1" }
	};

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		*flag = strcasecmp(value, words[i][true]) == 0;
		if (*flag || strcasecmp(value, words[i][false]) == 0)
			return true;
	}
	return fail_as(err, ERROR_INVALID, "\"%s\" is not yes or no", value);
}

static bool parse_group(const char *name, gid_t *group, struct error *err)
{
	const struct group *entry = getgrnam(name);

	if (!entry)
		return fail_as(err, ERROR_INVALID,
			       "there is no group \"%s\"; `groupadd --system %s` makes it", name,
			       name);
	*group = entry->gr_gid;
	return true;
}

static bool parse_value(const struct option *option, const char *value, struct error *err)
{
	if (option->flag)
		return parse_flag(value, option->flag, err);
	if (option->count)
		return parse_count(value, option->min, option->max, option->count, err);
	if (option->mib)
		return parse_mib(value, option->mib, err) &&
		       (*option->mib >= option->min ||
			fail_as(err, ERROR_INVALID, "must be at least %luM", option->min));
	if (option->duration)
		return parse_duration(value, option->duration, err);
	if (option->group)
		return parse_group(value, option->group, err);
	*(option->path ?: option->text) = value;
	return true;
}

static struct option *find(struct option *table, const char *key, size_t len)
{
	for (struct option *option = table; option->name; option++) {
		const char *its_key = option->name + strlen(DASHES);

		if (strlen(its_key) == len && starts_with(key, its_key))
			return option;
	}
	return NULL;
}

static bool take_word(struct option *table, char ***words, struct error *err)
{
	const char *word = *(*words)++, *end = strchrnul(word, '=');
	const char *key = starts_with(word, DASHES) ? word + strlen(DASHES) : end;
	struct option *option = find(table, key, (size_t)(end - key));

	if (!option)
		return fail_as(err, ERROR_INVALID, "unknown option %s; see `mayfly serve --help`",
			       word);

	const char *value = *end ? end + 1 : option->flag ? "yes" : *(*words)++;

	if (!value)
		return fail_as(err, ERROR_INVALID, "%s needs a value", option->name);
	option->given = value;
	return parse_value(option, value, err) || fail_context(err, "%s", option->name);
}

bool option_table_take_words(struct option *table, char **words, struct error *err)
{
	while (*words)
		if (!take_word(table, &words, err))
			return false;
	return true;
}

/* A file is read from many working directories: by the service, and by whoever checks it. */
static bool check_path(const struct option *option, const char *value, struct error *err)
{
	return !option->path || value[0] == '/' ||
	       (option->keyword && streq(value, option->keyword)) ||
	       fail_as(err, ERROR_INVALID, "\"%s\" is not an absolute path", value);
}

static bool take_entry(const struct option *option, const struct config_entry *entry,
		       struct error *err)
{
	if (!option)
		return fail_as(err, ERROR_INVALID,
			       "unknown key \"%.60s\"; the keys are the options of `mayfly serve "
			       "--help`, without their dashes",
			       entry->key);
	if (option->not_in_file)
		return fail_as(err, ERROR_INVALID, "%s cannot be set here; %s", entry->key,
			       option->not_in_file);
	if (!check_path(option, entry->value, err) || !parse_value(option, entry->value, err))
		return fail_context(err, "%s", entry->key);
	return !option->given || parse_value(option, option->given, err);
}

bool option_table_take_file(struct option *table, struct config_file *file, struct error *err)
{
	size_t kept = 0;

	for (size_t i = 0; i < file->count; i++) {
		const struct config_entry *entry = &file->entries[i];
		const struct option *option = find(table, entry->key, strlen(entry->key));

		if (!take_entry(option, entry, err))
			return config_file_blame(file, entry->line, err);
		if (!option->given)
			file->entries[kept++] = *entry;
	}
	file->count = kept;
	return true;
}
