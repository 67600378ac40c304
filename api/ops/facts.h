/*
 * What a bulletin (bulletin.h) remembers. Each is plain data, with the JSON that the API makes of
 * it.
 */
#pragma once

#include "api/core/observer.h"

#define EPOCH_CHARS 8

struct vm_brief {
	char id[SANDBOX_ID_CHARS + 1];
	char template[GIVEN_NAME_MAX + 1];
	struct tenant *tenant;
	enum sandbox_state state;
	uint32_t memory_mib;
	bool is_lasting;
};

struct vm_brief vm_brief_of(const struct sandbox_info *info);

/* A place in a bulletin's events: before the one with this number. */
struct event_cursor {
	char epoch[EPOCH_CHARS + 1]; /* tells bulletins apart, and so daemons too */
	uint64_t number;
};

#define EVENT_ID_BYTES (EPOCH_CHARS + sizeof("-18446744073709551615"))

/* Returns `id`. */
char *event_cursor_to_id(const struct event_cursor *cursor, char id[EVENT_ID_BYTES]);
bool event_cursor_parse(struct event_cursor *cursor, const char *id, struct error *err);

struct event {
	enum { EVENT_VM, EVENT_VM_GONE, EVENT_RUN } type;
	struct event_cursor after;
	int64_t wall_ms;
	struct vm_brief vm;
	struct run_story story; /* of EVENT_RUN */
};

/* These take their struct as the item of a reel (reel.h). */
json_t *event_to_json(const void *item);

/* Only the run of an EVENT_RUN. */
json_t *event_run_to_json(const void *item);

const char *phase_name(enum run_phase phase);
int64_t story_phase_us(const struct run_story *story, enum run_phase phase);

/* From its beginning to the end of that phase. */
int64_t story_until_us(const struct run_story *story, enum run_phase phase);

/* Both are 0 if nothing was measured. */
struct spread {
	int64_t p50_us, p95_us;
};

/* One interval of the history. */
struct sample {
	int64_t wall_ms;
	uint64_t runs, failed_runs;
	struct spread start, total;
	uint64_t vms, memory_mib, paused, cpu_percent;
	bool is_hosts; /* and so has the rest */
	uint64_t queued, pool_ready;
};

json_t *sample_to_json(const void *item);
