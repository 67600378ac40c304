#include "api/v1/sandbox_list.h"

#include <string.h>

#include "api/core/listing.h"
#include "api/http/reply.h"
#include "api/ops/polls.h"
#include "api/v1/access.h"
#include "api/v1/fields.h"
#include "api/v1/times.h"

#define LABEL_PREFIX "label."

json_t *sandbox_to_json(const struct sandbox_info *info)
{
	const struct sandbox_terms *terms = &info->terms;
	bool has_deadline = info->state == SANDBOX_RUNNING || info->state == SANDBOX_SAVING;
	json_t *object = json_pack(
		"{ss ss ss ss ss si si si so sI}", "id", info->id, "kind", listing_kind(info),
		"state", sandbox_state_name(info->state), "tenant", info->tenant->name, "template",
		info->template, "cpus", info->size.vcpus, "memory_mib", info->size.memory_mib,
		"disk_mib", info->size.disk_mib, "created_at", time_to_json(info->created_wall_ms),
		"age_ms", MAX(wall_ms() - info->created_wall_ms, 0));

	json_object_set_new(object, "network", json_deep_copy(terms->network) ?: json_false());
	if (*info->workspace.name)
		json_object_set_new(object, "workspace",
				    json_pack("{ss sb}", "name", info->workspace.name, "write",
					      info->workspace.write));
	if (info->is_lasting)
		json_object_update_new(
			object, json_pack("{so so* ss sb so*}", "labels",
					  json_deep_copy(terms->labels), "expires_at",
					  has_deadline ? time_to_json(info->expires_wall_ms) : NULL,
					  "on_timeout", terms->pauses ? "pause" : "kill",
					  "auto_resume", terms->auto_resume, "message",
					  json_deep_copy(info->why_stopped)));
	return object;
}

static bool parse_states(const char *text, uint64_t *states, struct error *err)
{
	scoped_heap char *names = xstrdup(text ? text : "");

	*states = *names ? 0 : UINT64_MAX;
	for (char *rest = names, *name; (name = strtok_r(NULL, ",", &rest));) {
		enum sandbox_state state = 0;

		while (state < SANDBOX_STATE_COUNT && !streq(name, sandbox_state_name(state)))
			state++;
		if (state == SANDBOX_STATE_COUNT)
			return fail_as(err, ERROR_INVALID,
				       "there is no \"state\" \"%.100s\"; try running or paused",
				       name);
		*states |= BIT(state);
	}
	return true;
}

static void move_labels(json_t *query, json_t *labels)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(query, next, key, value)
		if (starts_with(key, LABEL_PREFIX)) {
			json_object_set(labels, key + strlen(LABEL_PREFIX), value);
			json_object_del(query, key);
		}
}

static bool parse_listing(struct listing *listing, json_t *query, struct error *err)
{
	bool is_run = false;

	move_labels(query, listing->labels);
	listing->kind = json_get_text(query, "kind");
	listing->template = json_get_text(query, "template");
	return fields_check(
		       query,
		       FIELDS("state", "kind", "template", "order", "limit", "after", "label.KEY"),
		       err) &&
	       parse_states(json_get_text(query, "state"), &listing->states, err) &&
	       field_choice(query, "kind", "sandbox", "run", &is_run, err) &&
	       field_choice(query, "order", "asc", "desc", &listing->newest_first, err) &&
	       query_count(query, "limit", 1, LIST_PAGE_MAX, &listing->limit, err) &&
	       query_count(query, "after", 0, INT64_MAX, &listing->after, err);
}

bool sandbox_list(struct exchange *exchange, struct error *err)
{
	scoped_json *query = exchange_query(exchange);
	scoped_json *labels = json_object();
	bool has_runs = !streq(json_get_text(query, "kind") ?: "", "sandbox");
	bool wants_all = json_object_size(query) == (has_runs ? 0 : 1);
	struct listing listing = { .labels = labels, .limit = LIST_PAGE_MAX };

	if (!parse_listing(&listing, query, err))
		return false;

	scoped_heap char *etag = polls_weak_etag(exchange, has_runs);

	if (polls_is_current(exchange, etag))
		return polls_reply_unchanged(exchange, etag);
	if (wants_all && polls_try_sandboxes(exchange, has_runs, etag))
		return true;

	json_t *page = listing_page(&listing, core_of(exchange)->sandboxes,
				    caller_of(exchange)->scope, sandbox_to_json);

	return reply_json_as(exchange, 200, (const char *[]){ POLL_HEADERS(etag), NULL },
			     json_pack("{so so*}", "sandboxes", page, "next",
				       listing.after ? json_sprintf("%lu", listing.after) : NULL));
}
