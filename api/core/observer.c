#include "api/core/observer.h"

#include <string.h>

#include "api/core/sandbox_table.h"

void sandboxes_observe(struct sandboxes *table, const struct observer *observer)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &table->by_age, by_age) {
		if (sandbox->note)
			table->observer.left(take(sandbox->note));
		if (observer)
			sandbox->note = observer->arrived(observer->context, &sandbox->info);
	}
	table->observer = observer ? *observer : (struct observer){ 0 };
}

void sandboxes_inspect_all(struct sandboxes *table, const struct tenant *scope, inspect_fn *inspect,
			   void *context)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &table->by_age, by_age)
		if (!scope || sandbox->info.tenant == scope)
			inspect(context, sandbox->note, &sandbox->info, sandbox->machine);
}

void sandboxes_inspect_seated(struct sandboxes *table, inspect_fn *inspect, void *context)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &table->seated, seated)
		inspect(context, sandbox->note, &sandbox->info, sandbox->machine);
}

bool sandboxes_inspect(struct sandboxes *table, const struct tenant *scope, const char *id,
		       inspect_fn *inspect, void *context, struct error *err)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox = sandboxes_find(table, scope, id, err);

	if (sandbox)
		inspect(context, sandbox->note, &sandbox->info, sandbox->machine);
	return sandbox != NULL;
}

struct run_story run_story_begin(void)
{
	struct run_story story = { .begun_us = now_us() };

	memcpy(story.request_id, log_request_id(), sizeof(story.request_id));
	return story;
}

/* A run that was cut short has spent the rest of its time in the phase that it was in. */
void sandbox_tell_story(struct sandbox *sandbox, struct run_story *story,
			const struct run_result *result)
{
	int64_t now = now_us();

	story->task_began = story->ended_us[PHASE_SETUP] != 0;
	for (enum run_phase phase = 0; phase < PHASE_COUNT; phase++)
		story->ended_us[phase] = story->ended_us[phase] ?: now;
	story->ended_wall_ms = wall_ms();
	story->reason = result->reason;
	story->exit_code = result->exit_code;
	story->cpu_ms = machine_last_cpu(sandbox->machine).ms;

	scoped_lock(&sandbox->table->lock);

	if (sandbox->note)
		sandbox->table->observer.ran(sandbox->note, story);
}
