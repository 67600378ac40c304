#include "cli/template/perform.h"

#include <libgen.h>

#include "cli/route.h"
#include "common/agent_protocol.h"
#include "common/log.h"

/* What `path` leads to. */
static json_t *look_at(struct workshop *shop, const char *path, const char *user, struct error *err)
{
	scoped_buf route = route_make("/stat?path={}&user={}&follow=true", path, user);

	return workshop_ask(shop, "GET", route.data, NULL, err);
}

static bool is_folder(const json_t *entry)
{
	return streq(json_get_text(entry, "type") ?: "", "directory");
}

/*
 * Makes the folder for `owner` unless it is there. Returns its whole path, for the caller to free.
 */
static char *ensure_folder(struct workshop *shop, const char *path, const char *owner,
			   struct error *err)
{
	scoped_json *body = json_pack("{s:s, s:s}", "path", path, "user", owner);
	scoped_json *entry = look_at(shop, path, owner, err);

	if (!entry && err->kind == ERROR_NOT_FOUND)
		entry = workshop_ask(shop, "POST", "/folders", body, err);
	if (entry && !is_folder(entry))
		fail_as(err, ERROR_CONFLICT, "%s is not a folder", path);
	return is_folder(entry) ? xstrdup(json_get_text(entry, "path") ?: path) : NULL;
}

/* A run's files go to its folder and come back from it, which "/" is no good for. */
static char *ensure_home(struct workshop *shop, const char *user, bool *is_own, struct error *err)
{
	scoped_heap char *home = ensure_folder(shop, "~", user, err);

	*is_own = !home || !streq(home, "/");
	return *is_own ? take(home) : ensure_folder(shop, GUEST_HOME, user, err);
}

static char *place_of(struct workshop *shop, const struct step *step, struct error *err)
{
	bool is_own;

	return step->path ? xstrdup(step->path) : ensure_home(shop, step->owner, &is_own, err);
}

static bool make_folder(struct workshop *shop, const struct step *step, struct error *err)
{
	scoped_heap char *path = ensure_folder(shop, step->path, step->owner, err);

	return path;
}

static bool copy_files(struct workshop *shop, const struct step *step, struct error *err)
{
	scoped_heap char *path = place_of(shop, step, err);
	size_t count = copy_in_count_files(step->files);

	if (!path || copy_in_count(step->files) == 0)
		return path;
	if (!step->may_name_file || count == 0)
		return workshop_copy(shop, step->files, path, step->owner, err);

	scoped_json *entry = look_at(shop, path, step->owner, err);

	if (!entry && err->kind != ERROR_NOT_FOUND)
		return false;
	if (is_folder(entry))
		return workshop_copy(shop, step->files, path, step->owner, err);
	if (copy_in_count(step->files) > 1)
		return fail_as(err, ERROR_INVALID,
			       "%s is no folder; for several files, end it with a slash", path);

	scoped_heap char *name = copy_in_name(path);

	copy_in_rename(step->files, name);
	return workshop_copy(shop, step->files, dirname(path), step->owner, err);
}

static bool run_command(struct workshop *shop, const struct step *step, json_t *secrets,
			struct error *err)
{
	scoped_json *command = json_copy(step->command);

	if (secrets)
		json_object_set(command, "secrets", secrets);
	if (json_object_get(command, "argv")) {
		scoped_heap char *cwd = place_of(shop, step, err);

		if (!cwd)
			return false;
		json_object_set_new(command, "cwd", json_string(cwd));
	}
	return workshop_run(shop, command, NULL, err);
}

static bool perform(struct workshop *shop, const struct step *step, json_t *secrets,
		    struct error *err)
{
	switch (step->kind) {
	case STEP_FOLDER:
		return make_folder(shop, step, err);
	case STEP_COPY:
		return copy_files(shop, step, err);
	case STEP_COMMAND:
		return run_command(shop, step, secrets, err);
	default:
		return true;
	}
}

bool perform_steps(struct workshop *shop, const struct recipe *recipe, json_t *secrets,
		   struct error *err)
{
	for (size_t i = 0; i < recipe->count; i++) {
		const struct step *step = &recipe->steps[i];

		log_line("step %zu of %zu: %s", i + 1, recipe->count, step->title);
		if (!perform(shop, step, secrets, err))
			return fail_context(err, "step %zu failed (%s%s%.200s)", i + 1,
					    step->origin ?: "", step->origin ? ": " : "",
					    step->title);
	}
	return true;
}

json_t *perform_settling(struct workshop *shop, const struct recipe *recipe, const json_t *base,
			 struct error *err)
{
	const char *user = recipe->user ?: json_get_text(base, "user") ?: GUEST_USER;
	const char *own_cwd = recipe->cwd && !streq(recipe->cwd, "/") ? recipe->cwd : NULL;
	const char *cwd = own_cwd ?: json_get_text(base, "cwd");
	bool is_home = false;
	scoped_heap char *folder =
		cwd ? ensure_folder(shop, cwd, user, err) : ensure_home(shop, user, &is_home, err);

	if (!folder) {
		fail_context(err, "the template's user %s cannot start", user);
		return NULL;
	}
	if (recipe->cwd && !own_cwd)
		log_line("runs will start in %s: their files go there, and / is no place for them",
			 folder);
	return json_pack("{s:O, s:s*, s:s*}", "env", recipe->env, "user", recipe->user, "cwd",
			 is_home ? NULL : cwd ?: folder);
}
