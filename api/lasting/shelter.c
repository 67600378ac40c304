#include "api/lasting/shelter.h"

#include "api/lasting/life.h"

static bool note_id(void *ids, const struct sandbox_info *info)
{
	if (info->is_lasting)
		json_array_append_new(ids, json_string(info->id));
	return true;
}

/* janitor_lock_up() tries again where this fails, and logs why. */
static void shelter(struct core *core, const char *id)
{
	struct error err;
	scoped(lasting) *lasting = sandboxes_take_turn(core->sandboxes, NULL, id, -1, &err);

	if (!lasting || lasting->info->state == SANDBOX_PAUSED)
		return;
	lasting->resumes_at_start = lasting->info->state == SANDBOX_RUNNING;
	lasting->time_owed_ms = MAX(lasting->info->deadline - now_ms(), 0);
	if (!life_pause(lasting, true, &err)) {
		lasting->resumes_at_start = false;
		lasting->time_owed_ms = 0;
	}
}

void shelter_sandboxes(struct core *core)
{
	scoped_json *ids = json_array();
	json_t *id;
	size_t i;

	sandboxes_visit(core->sandboxes, NULL, false, note_id, ids);
	json_array_foreach(ids, i, id)
		shelter(core, json_string_value(id));
}
