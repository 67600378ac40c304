#include "api/firecracker/config_file.h"

#include <fcntl.h>
#include <string.h>

#include "api/firecracker/bounds.h"
#include "api/firecracker/shapes.h"

#define PUNCTUATION " \t\r\n,:"

/* jansson keeps no places, so a fault's is found by reading the text, which is valid, again. */
static json_t *read_value(const char **at)
{
	json_error_t end;
	json_t *value =
		json_loads(*at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &end);

	*at += end.position;
	*at += strspn(*at, PUNCTUATION);
	return value;
}

/* Where the member or the item `step` begins in the object or the list at `at`, or NULL. */
static const char *find_step(const char *at, const json_t *step)
{
	bool is_object = *at++ == '{';

	at += strspn(at, PUNCTUATION);
	for (json_int_t index = 0; !strchr("]}", *at); index++) {
		scoped_json *name = is_object ? read_value(&at) : json_integer(index);

		if (json_equal(name, step))
			return at;
		json_decref(read_value(&at));
	}
	return NULL;
}

/* A trail to something that is missing ends at the object that lacks it. */
static size_t line_of(const char *text, const json_t *trail)
{
	const char *at = strchr(text, '{');
	size_t line = 1;

	for (size_t i = 0; i < json_array_size(trail) && strchr("[{", *at); i++)
		at = find_step(at, json_array_get(trail, i)) ?: at;
	for (; text < at; text++)
		line += *text == '\n';
	return line;
}

static bool blame(json_t *trail, const char *section)
{
	json_array_insert_new(trail, 0, json_string(section));
	return false;
}

static bool add_devices(struct blueprint *blueprint, enum vmm_device_kind kind, json_t *section,
			json_t *trail, struct error *err)
{
	json_t *settings;
	size_t i;

	if (json_is_object(section))
		return blueprint_set_device(blueprint, kind, section, err);
	json_array_foreach(section, i, settings) {
		if (!blueprint_set_device(blueprint, kind, settings, err)) {
			json_array_append_new(trail, json_integer((json_int_t)i));
			return false;
		}
	}
	return true;
}

static bool apply(struct instance *instance, const json_t *config, json_t *trail, struct error *err)
{
	struct blueprint *blueprint = instance->blueprint;
	json_t *logger = shape_member(config, "logger"), *metrics = shape_member(config, "metrics");
	json_t *machine = shape_member(config, "machine-config");

	if (logger && !journal_set_logger(&instance->journal, logger, err))
		return blame(trail, "logger");
	if (metrics && !journal_set_metrics(&instance->journal, metrics, err))
		return blame(trail, "metrics");
	if (machine && !blueprint_set_machine(blueprint, machine, err))
		return blame(trail, "machine-config");
	if (!blueprint_set_boot_source(blueprint, shape_member(config, "boot-source"), err))
		return blame(trail, "boot-source");
	for (enum vmm_device_kind kind = 0; kind < VMM_DEVICE_KIND_COUNT; kind++) {
		const char *section = device_types[kind].section;

		if (!add_devices(blueprint, kind, shape_member(config, section), trail, err))
			return blame(trail, section);
	}
	return true;
}

bool config_file_apply(struct instance *instance, const char *path, struct error *err)
{
	scoped_buf text = { 0 };

	if (!io_read_file(AT_FDCWD, path, CONFIG_FILE_BYTES_MAX, &text, err))
		return false;
	if (starts_with(buf_text(&text), "\xff\xfe") || starts_with(buf_text(&text), "\xfe\xff"))
		return fail_as(err, ERROR_INVALID, "%s is in UTF-16; save it as UTF-8", path);

	scoped_json *parsed = json_parse_object(buf_text(&text), text.len, err);

	if (!parsed)
		return fail_context(err, "%s", path);

	scoped_json *trail = json_array();
	scoped_json *config = shape_check(config_file_shape, parsed, trail, err);

	return (config && apply(instance, config, trail, err)) ||
	       fail_context(err, "%s, line %zu", path, line_of(buf_text(&text), trail));
}
