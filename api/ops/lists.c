#include "api/ops/lists.h"

#include <string.h>

#include "api/ops/cards.h"
#include "api/v1/sandbox_list.h"

#define BULKY_BYTES KiB(2)

/* Less than /v1/sandboxes tells: nothing that ticks, and nothing that a tenant can make large. */
static void write_as_vm(struct card *card, const struct sandbox_info *info)
{
	static const char *const left_out[] = { "age_ms", "on_timeout", "auto_resume",
						"workspace" };
	scoped_json *vm = sandbox_to_json(info);

	for (size_t i = 0; i < ARRAY_LEN(left_out); i++)
		json_object_del(vm, left_out[i]);
	if (json_dumpb(json_object_get(vm, "labels"), NULL, 0, JSON_COMPACT) >
	    LABELS_SHOWN_BYTES_MAX)
		json_object_del(vm, "labels");
	json_object_set_new(vm, "network", json_boolean(info->terms.network));
	if (*info->workspace.name)
		json_object_set_new(vm, "workspace", json_string(info->workspace.name));
	if (card->gauge.has_use)
		json_object_set_new(vm, "use", vm_use_to_json(&card->gauge.use));
	json_add_to_buf(&card->as_vm, vm);
}

struct list {
	struct buf *out;
	const struct tenant *scope;
	bool omits_runs;
	size_t listed, paused;
	int64_t now_wall_ms;
	bool gave_up;
};

static void list_as_vm(void *context, void *note, const struct sandbox_info *info,
		       const struct machine *machine)
{
	struct list *list = context;
	struct card *card = note;

	(void)machine;
	if (card->debut[list->scope ? TENANTS : HOSTS].is_young)
		return;
	if (info->state == SANDBOX_PAUSED && ++list->paused > PAUSED_LISTED_MAX)
		return;
	if (card->as_vm.len == 0)
		write_as_vm(card, info);
	if (list->listed++ > 0)
		buf_add_text(list->out, ",");
	buf_add(list->out, card->as_vm.data, card->as_vm.len);
}

void lists_print_vms(struct monitor *monitor, const struct tenant *scope, struct buf *out)
{
	struct list list = { .out = out, .scope = scope };

	buf_add_text(out, "{\"vms\":[");
	sandboxes_inspect_all(monitor->core->sandboxes, scope, list_as_vm, &list);

	scoped_heap char *end =
		list.paused > PAUSED_LISTED_MAX
			? xasprintf("],\"unlisted\":%zu}\n", list.paused - PAUSED_LISTED_MAX)
			: xstrdup("]}\n");

	buf_add_text(out, end);
}

static void write_as_sandbox(struct card *card, const struct sandbox_info *info)
{
	scoped_json *sandbox = sandbox_to_json(info);
	struct buf *text = &card->as_sandbox;

	json_object_del(sandbox, "age_ms");
	json_add_to_buf(text, sandbox);
	buf_truncate(text, text->len - strlen("}"));
	buf_add_text(text, ",\"age_ms\":");
	card->is_bulky = text->len > BULKY_BYTES;
	if (card->is_bulky)
		buf_release(text);
}

static void list_as_sandbox(void *context, void *note, const struct sandbox_info *info,
			    const struct machine *machine)
{
	struct list *list = context;
	struct card *card = note;
	char age[32];

	(void)machine;
	if (list->omits_runs && !info->is_lasting)
		return;
	if (!list->gave_up && !card->is_bulky && card->as_sandbox.len == 0)
		write_as_sandbox(card, info);
	list->gave_up |= card->is_bulky || list->listed == LIST_PAGE_MAX;
	if (list->gave_up)
		return;
	if (list->listed++ > 0)
		buf_add_text(list->out, ",");
	buf_add(list->out, card->as_sandbox.data, card->as_sandbox.len);
	snprintf(age, sizeof(age), "%ld}", MAX(list->now_wall_ms - info->created_wall_ms, 0));
	buf_add_text(list->out, age);
}

static void print_as_sandboxes(struct monitor *monitor, const struct tenant *scope, bool omits_runs,
			       struct buf *out)
{
	struct list list = { .out = out, .omits_runs = omits_runs, .now_wall_ms = wall_ms() };

	buf_add_text(out, "{\"sandboxes\":[");
	sandboxes_inspect_all(monitor->core->sandboxes, scope, list_as_sandbox, &list);
	buf_add_text(out, "]}\n");
	if (list.gave_up)
		buf_release(out);
}

void lists_print_sandboxes(struct monitor *monitor, const struct tenant *scope, struct buf *out)
{
	print_as_sandboxes(monitor, scope, false, out);
}

void lists_print_lasting(struct monitor *monitor, const struct tenant *scope, struct buf *out)
{
	print_as_sandboxes(monitor, scope, true, out);
}
