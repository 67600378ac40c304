#include "cli/wish.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sodium/utils.h>
#include <string.h>

#include "common/bounds.h"
#include "common/inside_bounds.h"
#include "common/io.h"
#include "common/net_rule.h"
#include "common/text.h"
#include "common/units.h"

struct field {
	const char *key;
	bool (*set)(json_t *request, const struct field *field, const char *text,
		    struct error *err);
	uint64_t min, max;
};

/* Arguments and variables travel as JSON strings, which would quietly change other bytes. */
static json_t *exact_string(const char *text, struct error *err)
{
	json_t *string = json_string(text);

	if (!string)
		fail_as(err, ERROR_INVALID,
			"it is not UTF-8; send such bytes in a file or as input");
	return string;
}

/* The value under `key`, which is made if there is none yet. */
static json_t *part_of(json_t *request, const char *key, json_t *(*make)(void))
{
	if (!json_object_get(request, key))
		json_object_set_new(request, key, make());
	return json_object_get(request, key);
}

static bool set_text(json_t *request, const struct field *field, const char *text,
		     struct error *err)
{
	return json_object_set_new(request, field->key, exact_string(text, err)) == 0;
}

static bool set_count(json_t *request, const struct field *field, const char *text,
		      struct error *err)
{
	uint64_t count;

	if (!parse_count(text, field->min, field->max, &count, err))
		return false;
	json_object_set_new(request, field->key, json_integer((json_int_t)count));
	return true;
}

static bool set_mib(json_t *request, const struct field *field, const char *text, struct error *err)
{
	uint64_t mib;

	if (!parse_mib(text, &mib, err))
		return false;
	if (mib < field->min || mib > field->max)
		return fail_as(err, ERROR_INVALID, "%s is not from %" PRIu64 "M to %" PRIu64 "G",
			       text, field->min, field->max / 1024);
	json_object_set_new(request, field->key, json_integer((json_int_t)mib));
	return true;
}

static bool set_seconds(json_t *request, const struct field *field, const char *text,
			struct error *err)
{
	int64_t ms;

	if (!parse_duration(text, &ms, err))
		return false;
	if ((uint64_t)ms < field->min || (uint64_t)ms > field->max)
		return fail_as(err, ERROR_INVALID, "%s is not from %" PRIu64 "ms to %" PRIu64 "h",
			       text, field->min, field->max / MINUTES(60));
	json_object_set_new(request, field->key,
			    ms % 1000 ? json_real((double)ms / 1000) : json_integer(ms / 1000));
	return true;
}

/* A bare name passes the caller's value on, or nothing if the caller has none. */
static bool set_variable(json_t *request, const struct field *field, const char *text,
			 struct error *err)
{
	const char *equals = strchrnul(text, '=');
	scoped_heap char *name = xasprintf("%.*s", (int)(equals - text), text);
	const char *value = *equals ? equals + 1 : getenv(name);

	if (!*name || !text_is_utf8(name, strlen(name)))
		return fail_as(err, ERROR_INVALID, "give NAME=VALUE, or NAME to pass on your own");
	if (!value)
		return true;

	json_t *variables = part_of(request, field->key, json_object);

	return json_object_set_new(variables, name, exact_string(value, err)) == 0 ||
	       fail_context(err, "%s", name);
}

static bool set_label(json_t *request, const struct field *field, const char *text,
		      struct error *err)
{
	const char *equals = strchr(text, '=');

	if (!equals || equals == text || !text_is_utf8(text, strlen(text)))
		return fail_as(err, ERROR_INVALID, "give KEY=VALUE, in UTF-8");
	json_object_setn_new(part_of(request, field->key, json_object), text,
			     (size_t)(equals - text), json_string(equals + 1));
	return true;
}

static bool add_secret(json_t *request, const struct field *field, const char *text,
		       struct error *err)
{
	if (strchr(text, '='))
		return fail_as(err, ERROR_INVALID,
			       "give only a name; `mayfly secret set NAME` stores the value");
	return json_array_append_new(part_of(request, field->key, json_array),
				     exact_string(text, err)) == 0;
}

/* A flag. Its field's `max` is the truth that it stands for. */
static bool set_flag(json_t *request, const struct field *field, const char *text,
		     struct error *err)
{
	(void)text;
	(void)err;
	json_object_set_new(request, field->key, json_boolean(field->max));
	return true;
}

static bool set_workspace(json_t *request, const struct field *field, const char *text,
			  struct error *err)
{
	json_t *workspace = part_of(request, field->key, json_object);
	const char *mode = strchrnul(text, ':');
	scoped_heap char *name = xasprintf("%.*s", (int)(mode - text), text);

	if (!*name || (*mode && !streq(mode, ":rw") && !streq(mode, ":ro")))
		return fail_as(err, ERROR_INVALID, "give NAME, or NAME:rw to let the task write");
	if (json_object_get(workspace, "name"))
		return fail_as(err, ERROR_INVALID, "a VM has only one");
	json_object_set_new(workspace, "name", json_text(name));
	json_object_set_new(workspace, "write", json_boolean(streq(mode, ":rw")));
	return true;
}

static bool set_save_to(json_t *request, const struct field *field, const char *text,
			struct error *err)
{
	return set_text(part_of(request, "workspace", json_object), field, text, err);
}

static bool add_package(json_t *request, const struct field *field, const char *text,
			struct error *err)
{
	if (!starts_with(text, "pip:") && !starts_with(text, "npm:") && !starts_with(text, "apt:"))
		return fail_as(err, ERROR_INVALID,
			       "say where it is from: pip:NAME, npm:NAME or apt:NAME");
	return json_array_append_new(part_of(request, field->key, json_array),
				     exact_string(text, err)) == 0;
}

static bool set_internet(json_t *request, const struct field *field, const char *text,
			 struct error *err)
{
	return set_flag(part_of(request, "network", json_object), field, text, err);
}

static bool add_rules(json_t *request, const struct field *field, const char *text,
		      struct error *err)
{
	json_t *rules = part_of(part_of(request, "network", json_object), field->key, json_array);
	scoped_heap char *list = xstrdup(text);
	struct net_rule rule;

	for (char *rest = list; rest;) {
		char *item = strsep(&rest, ",");

		if (!net_rule_parse(item + strspn(item, " "), &rule, err))
			return false;
		json_array_append_new(rules, json_string(net_rule_text(&rule).text));
	}
	return true;
}

static const struct field fields[] = {
	[OPTION_ENV] = { "env", set_variable, 0, 0 },
	[OPTION_SECRET] = { "secrets", add_secret, 0, 0 },
	[OPTION_TEMPLATE] = { "template", set_text, 0, 0 },
	[OPTION_TIMEOUT] = { "timeout_s", set_seconds, 1, RUN_TIMEOUT_MAX },
	[OPTION_MEMORY] = { "memory_mib", set_mib, MEMORY_MIB_MIN, MEMORY_MIB_MAX },
	[OPTION_CPUS] = { "cpus", set_count, 1, VCPUS_MAX },
	[OPTION_DISK] = { "disk_mib", set_mib, DISK_MIB_MIN, DISK_MIB_MAX },
	[OPTION_WORKSPACE] = { "workspace", set_workspace, 0, 0 },
	[OPTION_SAVE_TO] = { "save_to", set_save_to, 0, 0 },
	[OPTION_PACKAGE] = { "packages", add_package, 0, 0 },
	[OPTION_FRESH] = { "prestarted", set_flag, 0, false },
	[OPTION_NET] = { "internet", set_internet, 0, true },
	[OPTION_ALLOW] = { "allow", add_rules, 0, 0 },
	[OPTION_DENY] = { "deny", add_rules, 0, 0 },

	[OPTION_LABELS] = { "labels", set_label, 0, 0 },
	[OPTION_LIFETIME] = { "timeout_s", set_seconds, 1, RUN_TIMEOUT_MAX },
	[OPTION_IDLE] = { "timeout_s", set_seconds, SECONDS(1), RUN_TIMEOUT_MAX },
	[OPTION_MCP_TEMPLATE] = { "template", set_text, 0, 0 },
	[OPTION_ON_TIMEOUT] = { "on_timeout", set_text, 0, 0 },
	[OPTION_AUTO_RESUME] = { "auto_resume", set_flag, 0, true },
	[OPTION_NO_MEMORY] = { "memory", set_flag, 0, false },
	[OPTION_COUNT] = { "count", set_count, 1, FORKS_MAX },

	[OPTION_USER] = { "user", set_text, 0, 0 },
	[OPTION_CWD] = { "cwd", set_text, 0, 0 },
	[OPTION_TIME_LIMIT] = { "timeout_s", set_seconds, 1, COMMAND_TIMEOUT_MAX },
	[OPTION_TAG] = { "tag", set_text, 0, 0 },
};

bool wish_add(json_t *request, enum option_id option, const char *text, struct error *err)
{
	const struct field *field = option < ARRAY_LEN(fields) ? &fields[option] : NULL;

	return !field || !field->set || field->set(request, field, text, err);
}

/* What is allowed is never denied, so beside --allow a --deny would quietly do nothing. */
static bool settle_network(json_t *network, struct error *err)
{
	if (json_object_get(network, "allow"))
		json_object_del(network, "internet");
	return !json_object_get(network, "deny") || json_object_get(network, "internet") ||
	       fail_as(err, ERROR_INVALID,
		       "--deny goes with --net, and not with --allow, which denies all else");
}

bool wish_add_options(json_t *request, const struct args *args, struct error *err)
{
	for (const struct arg *arg = args->given; arg->id; arg++)
		if (!wish_add(request, arg->id, arg->value, err))
			return fail_context(err, "%s", arg->name);
	if (args_value(args, OPTION_SAVE_TO) && !args_value(args, OPTION_WORKSPACE))
		return fail_as(err, ERROR_INVALID, "--save-to needs a workspace: -w NAME");
	return settle_network(json_object_get(request, "network"), err);
}

const char *wish_slow_note(const json_t *request)
{
	if (!json_object_get(request, "packages"))
		return NULL;
	return "waiting for the VM; the first use of these packages installs them, which can take "
	       "minutes";
}

bool wish_writes_workspace(const json_t *request)
{
	const json_t *workspace = json_object_get(request, "workspace");

	return json_is_true(json_object_get(workspace, "write")) ||
	       json_object_get(workspace, "save_to");
}

static bool add_words(json_t *request, const char *key, char **words, struct error *err)
{
	scoped_json *array = json_array();

	for (; *words; words++)
		if (json_array_append_new(array, exact_string(*words, err)) < 0)
			return fail_context(err, "the argument \"%s\"", *words);
	if (json_array_size(array) > 0)
		json_object_set(request, key, array);
	return true;
}

/* json_set_bytes() suits a reply. A request may have only one of the twins. */
static void add_code(json_t *request, const char *bytes, size_t len)
{
	json_set_bytes(request, "code", bytes, len);
	if (json_object_get(request, "code_base64"))
		json_object_del(request, "code");
}

static bool add_script(json_t *request, const char *path, const char *usage, struct error *err)
{
	scoped_buf code = { 0 };

	if (!strchr(path, '/') && access(path, F_OK) < 0 && errno == ENOENT)
		return fail_as(err, ERROR_NOT_FOUND,
			       "there is no file %s here; for a program of the VM's, use "
			       "`%s -- %s`",
			       path, usage, path);
	if (!io_read_file(AT_FDCWD, path, CODE_BYTES_MAX, &code, err))
		return false;
	add_code(request, buf_text(&code), code.len);
	json_object_set_new(request, "filename", json_text(basename(path)));
	return true;
}

bool wish_add_program(json_t *request, const struct args *args, char **words, const char *usage,
		      struct error *err)
{
	const char *language = args_value(args, OPTION_LANGUAGE);
	const char *code = args_value(args, OPTION_CODE);

	if (language)
		json_object_set_new(request, "language", json_text(language));
	if (code && !language && !starts_with(code, "#!"))
		return fail_as(err, ERROR_INVALID, "-c needs a language: -l python, node or bash");
	if (code) {
		add_code(request, code, strlen(code));
		return add_words(request, "args", words, err);
	}
	if (!words[0])
		return fail_as(err, ERROR_INVALID,
			       "give a FILE, -c CODE or -- PROGRAM; see `%s --help`", usage);
	if (!args->after_dashes)
		return add_script(request, words[0], usage, err) &&
		       add_words(request, "args", words + 1, err);
	if (language)
		return fail_as(err, ERROR_INVALID,
			       "-l goes with a FILE or -c, not with -- PROGRAM");
	return add_words(request, "argv", words, err);
}

/* How many bytes of input fit into `request`. */
static size_t room_for_input(const json_t *request)
{
	size_t used = json_dumpb(request, NULL, 0, JSON_COMPACT) + strlen(",\"stdin_base64\":\"\"");

	return (REQUEST_BYTES_MAX - MIN(used, REQUEST_BYTES_MAX)) / 4 * 3;
}

/* Always as base64: as text, a byte may take six, and the limit would depend on the content. */
bool wish_add_input(json_t *request, struct error *err)
{
	size_t room = room_for_input(request);
	scoped_buf input = { 0 };

	/* nohup leaves a descriptor that cannot be read. */
	if (isatty(STDIN_FILENO) || (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY)
		return true;
	if (!io_read_rest(STDIN_FILENO, room, &input, err)) {
		if (err->kind != ERROR_TOO_LARGE)
			return fail_context(err, "standard input");
		return fail_as(err, ERROR_TOO_LARGE,
			       "the input passes the %zu bytes that --detach can take here; "
			       "send it as a file",
			       room);
	}
	if (input.len == 0)
		return true;

	size_t size = sodium_base64_encoded_len(input.len, sodium_base64_VARIANT_ORIGINAL);
	scoped_heap char *text = xcalloc(size, 1);

	sodium_bin2base64(text, size, (const unsigned char *)input.data, input.len,
			  sodium_base64_VARIANT_ORIGINAL);
	json_object_set_new(request, "stdin_base64", json_stringn_nocheck(text, size - 1));
	return true;
}
