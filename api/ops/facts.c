#include "api/ops/facts.h"

#include <stdio.h>
#include <string.h>

#include "api/v1/times.h"
#include "common/units.h"

struct vm_brief vm_brief_of(const struct sandbox_info *info)
{
	struct vm_brief vm = { .tenant = info->tenant,
			       .state = info->state,
			       .memory_mib = info->size.memory_mib,
			       .is_lasting = info->is_lasting };

	memcpy(vm.id, info->id, sizeof(vm.id));
	memcpy(vm.template, info->template, sizeof(vm.template));
	return vm;
}

char *event_cursor_to_id(const struct event_cursor *cursor, char id[EVENT_ID_BYTES])
{
	snprintf(id, EVENT_ID_BYTES, "%s-%lu", cursor->epoch, cursor->number);
	return id;
}

bool event_cursor_parse(struct event_cursor *cursor, const char *id, struct error *err)
{
	if (strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789") != EPOCH_CHARS ||
	    id[EPOCH_CHARS] != '-' ||
	    !parse_count(id + EPOCH_CHARS + 1, 0, INT64_MAX, &cursor->number, err))
		return fail_as(err, ERROR_INVALID, "\"%.100s\" is not an event's id", id);
	memcpy(cursor->epoch, id, EPOCH_CHARS);
	cursor->epoch[EPOCH_CHARS] = '\0';
	return true;
}

const char *phase_name(enum run_phase phase)
{
	static const char *const names[PHASE_COUNT] = {
		[PHASE_QUEUE] = "queue", [PHASE_VM] = "vm",	    [PHASE_SETUP] = "setup",
		[PHASE_TASK] = "task",	 [PHASE_FINISH] = "finish",
	};

	return names[phase];
}

int64_t story_until_us(const struct run_story *story, enum run_phase phase)
{
	return story->ended_us[phase] - story->begun_us;
}

int64_t story_phase_us(const struct run_story *story, enum run_phase phase)
{
	return story_until_us(story, phase) - (phase > 0 ? story_until_us(story, phase - 1) : 0);
}

static json_t *as_ms(int64_t us)
{
	return json_real((double)us / 1000);
}

json_t *event_run_to_json(const void *item)
{
	const struct event *event = item;
	const struct run_story *story = &event->story;
	json_t *phases = json_object();

	for (enum run_phase phase = 0; phase < PHASE_COUNT; phase++)
		json_object_set_new(phases, phase_name(phase), as_ms(story_phase_us(story, phase)));
	return json_pack("{ss ss ss ss si so ss* sI so so}", "id", event->vm.id, "tenant",
			 event->vm.tenant->name, "template", event->vm.template, "reason",
			 run_reason_name(story->reason), "exit_code", story->exit_code, "ended_at",
			 time_to_json(story->ended_wall_ms), "request_id",
			 *story->request_id ? story->request_id : NULL, "cpu_ms", story->cpu_ms,
			 "total_ms", as_ms(story_until_us(story, PHASE_FINISH)), "phases_ms",
			 phases);
}

static json_t *vm_to_json(const struct vm_brief *vm)
{
	return json_pack("{ss ss ss ss ss}", "id", vm->id, "kind",
			 vm->is_lasting ? "sandbox" : "run", "state", sandbox_state_name(vm->state),
			 "tenant", vm->tenant->name, "template", vm->template);
}

json_t *event_to_json(const void *item)
{
	static const char *const types[] = {
		[EVENT_VM] = "vm", [EVENT_VM_GONE] = "vm_gone", [EVENT_RUN] = "run"
	};
	const struct event *event = item;
	bool is_run = event->type == EVENT_RUN;
	char id[EVENT_ID_BYTES];

	return json_pack("{ss ss so so}", "id", event_cursor_to_id(&event->after, id), "type",
			 types[event->type], "at", time_to_json(event->wall_ms),
			 is_run ? "run" : "vm",
			 is_run ? event_run_to_json(event) : vm_to_json(&event->vm));
}

static void add_spread(json_t *object, const char *p50, const char *p95, struct spread spread)
{
	if (spread.p50_us == 0)
		return;
	json_object_set_new(object, p50, as_ms(spread.p50_us));
	json_object_set_new(object, p95, as_ms(spread.p95_us));
}

json_t *sample_to_json(const void *item)
{
	const struct sample *sample = item;
	json_t *object = json_pack("{so sI sI sI sI sI sI}", "at", time_to_json(sample->wall_ms),
				   "runs", sample->runs, "failed_runs", sample->failed_runs, "vms",
				   sample->vms, "paused", sample->paused, "memory_mib",
				   sample->memory_mib, "cpu_percent", sample->cpu_percent);

	add_spread(object, "start_p50_ms", "start_p95_ms", sample->start);
	add_spread(object, "total_p50_ms", "total_p95_ms", sample->total);
	if (sample->is_hosts)
		json_object_update_new(object, json_pack("{sI sI}", "queued", sample->queued,
							 "pool_ready", sample->pool_ready));
	return object;
}
