#include "common/file_entry.h"

#include <string.h>

static const struct {
	const char *name;
	unsigned default_mode;
} types[] = {
	[FILE_REGULAR] = { "file", 0644 },
	[FILE_DIRECTORY] = { "directory", 0755 },
	[FILE_SYMLINK] = { "symlink", 0777 },
};

bool file_entry_set_path(struct file_entry *entry, const char *path, struct error *err)
{
	char *end = entry->path;
	bool needs_slash = path[0] == '/';

	if (strlen(path) > PATH_BYTES_MAX)
		return fail_as(err, ERROR_INVALID, "\"path\" is longer than %d bytes",
			       PATH_BYTES_MAX);
	for (const char *part = path; *part; part += strspn(part, "/")) {
		size_t len = strcspn(part, "/");

		if (len == 2 && starts_with(part, ".."))
			return fail_as(err, ERROR_INVALID, "\"path\" has a \"..\" part: %s", path);
		if (len > NAME_BYTES_MAX)
			return fail_as(err, ERROR_INVALID,
				       "\"path\" has a name longer than %d bytes", NAME_BYTES_MAX);
		if (len > 1 || (len == 1 && part[0] != '.')) {
			if (needs_slash)
				*end++ = '/';
			end = mempcpy(end, part, len);
			needs_slash = true;
		}
		part += len;
	}
	*end = '\0';
	return end > entry->path || fail_as(err, ERROR_INVALID, "\"path\" must name a file");
}

static bool get_name(const json_t *object, const char *key, struct buf *name, struct error *err)
{
	if (!json_get_bytes(object, key, name, err))
		return false;
	if (name->len == 0 || name->len > PATH_BYTES_MAX || strlen(name->data) != name->len)
		return fail_as(err, ERROR_INVALID, "\"%s\" must have 1 to %d bytes, and no NUL",
			       key, PATH_BYTES_MAX);
	return true;
}

static bool get_type(const json_t *object, enum file_type *type, struct error *err)
{
	const char *name = json_object_get(object, "type") ? json_get_text(object, "type") : "file";

	for (*type = 0; name && *type < ARRAY_LEN(types); (*type)++)
		if (streq(name, types[*type].name))
			return true;
	return fail_as(err, ERROR_INVALID, "\"type\" must be file, directory or symlink");
}

/* If it is absent, `*number` stays. */
static bool get_number(const json_t *object, const char *key, int64_t min, int64_t max,
		       int64_t *number, struct error *err)
{
	const json_t *value = json_object_get(object, key);

	if (!value || json_is_whole(value, min, max, number))
		return true;
	if (max == INT64_MAX)
		return fail_as(err, ERROR_INVALID, "\"%s\" must be an integer", key);
	return fail_as(err, ERROR_INVALID, "\"%s\" must be an integer from %ld to %ld", key, min,
		       max);
}

bool file_entry_from_json(struct file_entry *entry, const json_t *object, struct error *err)
{
	scoped_buf path = { 0 };
	scoped_buf target = { 0 };

	if (!get_type(object, &entry->type, err) || !get_name(object, "path", &path, err) ||
	    !file_entry_set_path(entry, path.data, err))
		return false;
	if (entry->type == FILE_SYMLINK && !get_name(object, "target", &target, err))
		return false;

	int64_t mode = types[entry->type].default_mode, mtime_s = 0, mtime_ns = 0;

	if (!get_number(object, "mode", 0, 0777, &mode, err) ||
	    !get_number(object, "mtime", INT64_MIN, INT64_MAX, &mtime_s, err) ||
	    !get_number(object, "mtime_ns", 0, 999999999, &mtime_ns, err))
		return false;
	entry->mode = (unsigned)mode;
	entry->mtime_s = mtime_s;
	entry->mtime_ns = (uint32_t)mtime_ns;
	memcpy(entry->target, buf_text(&target), target.len + 1);
	return true;
}

json_t *file_entry_to_json(const struct file_entry *entry)
{
	json_t *object = json_object();

	json_set_bytes(object, "path", entry->path, strlen(entry->path));
	json_object_set_new(object, "type", json_string(types[entry->type].name));
	json_object_set_new(object, "mode", json_integer(entry->mode));
	if (entry->mtime_s != 0)
		json_object_set_new(object, "mtime", json_integer(entry->mtime_s));
	if (entry->mtime_ns != 0)
		json_object_set_new(object, "mtime_ns", json_integer(entry->mtime_ns));
	if (entry->type == FILE_SYMLINK)
		json_set_bytes(object, "target", entry->target, strlen(entry->target));
	return object;
}
