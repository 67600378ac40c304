#include "api/v1/run_request.h"

#include <string.h>

#include "api/templates/packages.h"
#include "api/v1/fields.h"
#include "common/names.h"

static const char *const run_fields[] = {
	"code",	     "code_base64", "language",	    "filename",	  "args",	  "argv",
	"env",	     "stdin",	    "stdin_base64", "files",	  "return_files", "timeout_s",
	"cpus",	     "memory_mib",  "disk_mib",	    "template",	  "detach",	  "secrets",
	"workspace", "network",	    "packages",	    "prestarted", NULL,
};

static const char *const file_fields[] = {
	"path",	  "path_base64",   "type",    "mode",		"mtime", "mtime_ns",
	"target", "target_base64", "content", "content_base64", NULL,
};

/* Linux counts each string with its NUL and its pointer. */
static bool count_bytes(size_t len, size_t *total, const char *key, struct error *err)
{
	*total += len + 1 + sizeof(char *);
	if (len > ARG_BYTES_MAX)
		return fail_as(err, ERROR_TOO_LARGE, "an item of \"%s\" is longer than %lu bytes",
			       key, ARG_BYTES_MAX);
	return *total <= COMMAND_BYTES_MAX ||
	       fail_as(err, ERROR_TOO_LARGE,
		       "\"%s\" is too long: arguments and environment may have %lu bytes together",
		       key, COMMAND_BYTES_MAX);
}

static bool is_text(const json_t *value)
{
	return json_is_string(value) &&
	       strlen(json_string_value(value)) == json_string_length(value);
}

static bool add_args(json_t *argv, const json_t *object, const char *key, size_t *total,
		     struct error *err)
{
	json_t *args = json_object_get(object, key), *arg;
	size_t i;

	if (args && !json_is_array(args))
		return fail_as(err, ERROR_INVALID, "\"%s\" must be an array of strings", key);
	json_array_foreach(args, i, arg) {
		if (!is_text(arg))
			return fail_as(err, ERROR_INVALID,
				       "\"%s\"[%zu] must be a string without a NUL", key, i);
		if (!count_bytes(json_string_length(arg), total, key, err))
			return false;
		json_array_append(argv, arg);
	}
	return true;
}

static bool parse_argv(struct program *program, const json_t *object, size_t *total,
		       struct error *err)
{
	static const char *const for_code[] = { "code", "code_base64", "language", "filename",
						"args" };

	for (size_t i = 0; i < ARRAY_LEN(for_code); i++)
		if (json_object_get(object, for_code[i]))
			return fail_as(err, ERROR_INVALID, "\"argv\" and \"%s\" do not go together",
				       for_code[i]);
	program->argv = json_array();
	return add_args(program->argv, object, "argv", total, err) &&
	       (json_array_size(program->argv) > 0 ||
		fail_as(err, ERROR_INVALID, "\"argv\" must name a program"));
}

static bool parse_code(struct program *program, const json_t *object, size_t *total,
		       struct error *err)
{
	scoped_buf code = { 0 };
	struct source source = { .code = &code };
	bool has_code;

	if (!field_bytes(object, "code", &code, &has_code, err) ||
	    !field_text(object, "language", &source.language, err) ||
	    !field_text(object, "filename", &source.filename, err))
		return false;
	if (!has_code)
		return fail_as(err, ERROR_INVALID, "a run needs \"code\" or \"argv\"");
	if (code.len > CODE_BYTES_MAX)
		return fail_as(err, ERROR_TOO_LARGE, "\"code\" is larger than %lu MiB",
			       CODE_BYTES_MAX / MiB(1));
	return program_from_source(program, &source, err) &&
	       add_args(program->argv, object, "args", total, err);
}

static bool parse_env(struct run_spec *spec, const json_t *object, size_t *total, struct error *err)
{
	const char *name;
	json_t *value;

	spec->env = json_incref(json_object_get(object, "env"));
	if (spec->env && !json_is_object(spec->env))
		return fail_as(err, ERROR_INVALID, "\"env\" must be an object of strings");
	json_object_foreach(spec->env, name, value) {
		if (!*name || strchr(name, '='))
			return fail_as(err, ERROR_INVALID,
				       "\"env\" has an impossible name: \"%.100s\"", name);
		if (!is_text(value))
			return fail_as(err, ERROR_INVALID,
				       "\"env\".%.100s must be a string without a NUL", name);
		if (!count_bytes(strlen(name) + 1 + json_string_length(value), total, "env", err))
			return false;
	}
	return true;
}

static bool parse_file(json_t *object, struct file_entry *entry, struct buf *content,
		       struct error *err)
{
	if (!json_is_object(object))
		return fail_as(err, ERROR_INVALID, "must be an object");
	if (!fields_check(object, file_fields, err) || !file_entry_from_json(entry, object, err) ||
	    !field_bytes(object, "content", content, NULL, err))
		return false;
	return content->len == 0 || entry->type == FILE_REGULAR ||
	       fail_as(err, ERROR_INVALID, "only a file has \"content\"");
}

static bool parse_files(struct run_request *request, const json_t *object, struct error *err)
{
	struct file_entry entry;
	json_t *file;
	size_t i;

	request->files = json_incref(json_object_get(object, "files"));
	if (request->files && !json_is_array(request->files))
		return fail_as(err, ERROR_INVALID, "\"files\" must be an array of file entries");
	json_array_foreach(request->files, i, file) {
		scoped_buf content = { 0 };

		if (!parse_file(file, &entry, &content, err))
			return fail_context(err, "\"files\"[%zu]", i);
	}
	return true;
}

static bool parse_size(struct vm_size *size, const json_t *object, struct error *err)
{
	return field_count(object, "cpus", 1, VCPUS_MAX, &size->vcpus, err) &&
	       field_count(object, "memory_mib", MEMORY_MIB_MIN, MEMORY_MIB_MAX, &size->memory_mib,
			   err) &&
	       field_count(object, "disk_mib", DISK_MIB_MIN, DISK_MIB_MAX, &size->disk_mib, err);
}

static bool parse_template(struct template_wish *wish, const json_t *object, struct error *err)
{
	const char *name = TEMPLATE_BASE;

	if (!field_text(object, "template", &name, err))
		return false;
	if (!name_check(name, err))
		return fail_context(err, "\"template\"");
	snprintf(wish->name, sizeof(wish->name), "%s", name);
	return packages_parse(json_object_get(object, "packages"), &wish->packages, err) &&
	       parse_size(&wish->size, object, err);
}

static bool parse_workspace_name(struct mount_spec *spec, const char *text, struct error *err)
{
	const char *access = strchrnul(text, ':');
	scoped_heap char *name = xasprintf("%.*s", (int)(access - text), text);

	snprintf(spec->name, sizeof(spec->name), "%s", name);
	spec->write = streq(access, ":rw");
	return name_check(name, err) && (!*access || spec->write || streq(access, ":ro") ||
					 fail_as(err, ERROR_INVALID, "must be NAME or NAME:rw"));
}

static bool parse_workspace(struct run_spec *spec, json_t *object, struct error *err)
{
	const char *name = "", *save_to = NULL;
	char folder[PATH_BYTES_MAX + 1];
	uint32_t version = VERSION_LATEST;

	if (!json_is_object(object))
		return is_text(object) ? parse_workspace_name(&spec->workspace,
							      json_string_value(object), err)
				       : fail_as(err, ERROR_INVALID, "must be a name or an object");
	if (!fields_check(object, FIELDS("name", "write", "version", "save_to"), err) ||
	    !field_text(object, "name", &name, err) ||
	    !parse_workspace_name(&spec->workspace, name, err) ||
	    !field_flag(object, "write", &spec->workspace.write, err) ||
	    !field_count(object, "version", 1, UINT32_MAX, &version, err) ||
	    !field_text(object, "save_to", &save_to, err))
		return false;
	if (save_to && !view_clean_path(save_to, folder, err))
		return fail_context(err, "\"save_to\"");
	spec->workspace.version = version;
	spec->save_to = save_to ? xstrdup(folder) : NULL;
	return true;
}

static bool parse_variables(struct run_spec *spec, const json_t *object, size_t *total,
			    struct error *err)
{
	spec->secrets = json_incref(json_object_get(object, "secrets"));
	return parse_env(spec, object, total, err);
}

bool run_request_parse_command(struct run_spec *spec, const json_t *object, struct error *err)
{
	size_t total = 0;

	return (json_object_get(object, "argv") ? parse_argv : parse_code)(&spec->program, object,
									   &total, err) &&
	       parse_variables(spec, object, &total, err);
}

bool run_request_parse_variables(struct run_spec *spec, const json_t *object, struct error *err)
{
	return parse_variables(spec, object, &(size_t){ 0 }, err);
}

bool run_request_parse_vm(struct run_spec *spec, const json_t *object, struct error *err)
{
	json_t *workspace = json_object_get(object, "workspace");

	return parse_template(&spec->template, object, err) &&
	       (!workspace || parse_workspace(spec, workspace, err) ||
		fail_context(err, "\"workspace\""));
}

bool run_request_parse(struct run_request *request, const struct buf *text, bool is_framed,
		       struct error *err)
{
	scoped_json *object = json_parse_object(buf_text(text), text->len, err);
	struct run_spec *spec = &request->spec;
	bool has_input;

	request->prestarted = true;
	if (!object || !fields_check(object, run_fields, err) ||
	    !field_flag(object, "prestarted", &request->prestarted, err) ||
	    !field_flag(object, "detach", &request->detach, err) ||
	    !field_bytes(object, "stdin", &spec->input, &has_input, err))
		return false;
	spec->streams_input = is_framed && !request->detach;
	if (has_input && spec->streams_input)
		return fail_as(err, ERROR_INVALID, "on a framed stream, \"stdin\" comes in frames");
	return run_request_parse_command(spec, object, err) && parse_files(request, object, err) &&
	       field_flag(object, "return_files", &spec->return_files, err) &&
	       field_seconds(object, "timeout_s", RUN_TIMEOUT_MAX, &spec->timeout_ms, err) &&
	       network_rules_parse(json_object_get(object, "network"), &spec->network, err) &&
	       run_request_parse_vm(spec, object, err);
}

void run_request_release(struct run_request *request)
{
	run_spec_release(&request->spec);
	json_decref(take(request->files));
}

bool run_request_put_files(struct run_request *request, struct run *run)
{
	struct file_entry entry;
	struct error never;
	scoped_json *files = take(request->files);
	json_t *file;
	size_t i;

	json_array_foreach(files, i, file) {
		scoped_buf content = { 0 };

		if (!parse_file(file, &entry, &content, &never) || !run_put_file(run, &entry) ||
		    !run_put_file_data(run, content.data, content.len))
			return false;
	}
	return true;
}
