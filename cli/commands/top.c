#include <stdio.h>
#include <time.h>

#include "cli/ask.h"
#include "cli/command.h"
#include "cli/screen.h"

#define REFRESH_MS 1000
#define LINES_BESIDE_ROWS 6 /* three above the titles, those, one below, and the cursor's */

static const struct show_column columns[] = {
	{ "ID", "id", show_as_text },
	{ "STATE", "state", show_as_text },
	{ "TENANT", "tenant", show_as_text },
	{ "CPU%", "use.cpu_percent", show_as_count },
	{ "MEMORY", "use.memory_bytes", show_as_bytes },
	{ "DISK", "use.disk_used_bytes", show_as_bytes },
	{ "AGE", "age_ms", show_as_ms },
	{ "NET IN", "use.net_received_bytes", show_as_bytes },
	{ "NET OUT", "use.net_sent_bytes", show_as_bytes },
	{ "KIND", "kind", show_as_text },
	{ "TEMPLATE", "template", show_as_text },
	{ "LABELS", "labels", show_as_labels },
	{ 0 },
};

/* By the sum of up to two figures of use, the greatest first, and then by age. */
static const struct order {
	const char *name, *key, *other_key;
} orders[] = {
	{ "cpu", "cpu_percent", "" },
	{ "memory", "memory_bytes", "" },
	{ "disk", "disk_used_bytes", "" },
	{ "net", "net_received_bytes", "net_sent_bytes" },
	{ "age", "", "" },
};

struct picture {
	const struct order *order;
	struct rest_reply status, vms;
};

static long long number_at(const json_t *object, const char *within, const char *key)
{
	return json_integer_value(json_object_get(json_object_get(object, within), key));
}

static int64_t age_ms(const json_t *vm)
{
	struct tm utc = { 0 };

	if (!strptime(json_get_text(vm, "created_at") ?: "", "%FT%T", &utc))
		return 0;

	int64_t age = wall_ms() - SECONDS(timegm(&utc));

	return MAX(age, 0);
}

struct rank {
	double weight;
	size_t place; /* in the daemon's list, which has the oldest first */
};

static int compare_ranks(const void *a, const void *b)
{
	const struct rank *first = a, *second = b;

	if (first->weight != second->weight)
		return first->weight < second->weight ? 1 : -1;
	return first->place < second->place ? -1 : 1;
}

static json_t *first_rows(const json_t *vms, const struct order *order, size_t most)
{
	size_t count = json_array_size(vms);
	scoped_heap struct rank *ranks = xcalloc(count + 1, sizeof(*ranks));
	json_t *rows = json_array(), *vm;
	size_t i;

	json_array_foreach(vms, i, vm)
		ranks[i] = (struct rank){ (double)number_at(vm, "use", order->key) +
						  (double)number_at(vm, "use", order->other_key),
					  i };
	qsort(ranks, count, sizeof(*ranks), compare_ranks);
	for (i = 0; i < MIN(count, most); i++) {
		vm = json_array_get(vms, ranks[i].place);
		json_object_set_new(vm, "age_ms", json_integer(age_ms(vm)));
		json_array_append(rows, vm);
	}
	return rows;
}

static void draw_totals(const json_t *vms, bool is_draining)
{
	long long runs = 0, paused = 0, cpu_percent = 0;
	uint64_t memory_bytes = 0;
	const json_t *vm;
	size_t i;

	json_array_foreach(vms, i, vm) {
		runs += streq(json_get_text(vm, "kind") ?: "", "run");
		paused += streq(json_get_text(vm, "state") ?: "", "paused");
		cpu_percent += number_at(vm, "use", "cpu_percent");
		memory_bytes += (uint64_t)number_at(vm, "use", "memory_bytes");
	}

	scoped_heap char *memory = show_bytes(memory_bytes);

	printf("Runs %lld, sandboxes %lld (%lld paused), CPU %lld%%, memory %s%s\n", runs,
	       (long long)json_array_size(vms) - runs, paused, cpu_percent, memory,
	       is_draining ? "; DRAINING" : "");
}

/* A key that names a tenant is not told this. */
static void draw_host(const json_t *status)
{
	if (json_object_get(status, "capacity"))
		printf("Host: VMs %lld/%lld, memory %lld/%lld MiB, queue %lld/%lld, pool "
		       "%lld/%lld\n",
		       number_at(status, "capacity", "vms_used"),
		       number_at(status, "capacity", "vms"),
		       number_at(status, "capacity", "memory_mib_used"),
		       number_at(status, "capacity", "memory_mib"),
		       number_at(status, "capacity", "queued"),
		       number_at(status, "capacity", "queue"), number_at(status, "pool", "ready"),
		       number_at(status, "pool", "size"));
}

static void draw(const struct picture *picture, size_t most_rows)
{
	const json_t *vms = json_object_get(picture->vms.body, "vms");
	scoped_json *rows = first_rows(vms, picture->order, most_rows);
	size_t hidden = json_array_size(vms) - json_array_size(rows) +
			(size_t)json_integer_value(json_object_get(picture->vms.body, "unlisted"));

	draw_totals(vms, json_object_get(picture->status.body, "draining"));
	draw_host(picture->status.body);
	putchar('\n');
	show_table(columns, rows);
	if (hidden > 0)
		printf("and %zu more\n", hidden);
}

/* It outlasts a restart of the daemon, but starts none. */
static bool keep_drawing(const struct site *site, struct picture *picture, struct error *err)
{
	scoped(screen) *screen = screen_open(err);
	struct error trouble;

	for (bool is_fresh = true; screen;) {
		size_t height = screen_clear();

		if (is_fresh)
			draw(picture, MAX(height, LINES_BESIDE_ROWS) - LINES_BESIDE_ROWS);
		else
			show_line(trouble.message);
		if (!screen_wait(screen, REFRESH_MS))
			return true;
		is_fresh = rest_send(site, REST_GET("/v1/status"), &picture->status, &trouble) &&
			   rest_send(site, REST_GET("/v1/vms"), &picture->vms, &trouble);
	}
	return false;
}

static bool find_order(const char *name, const struct order **order, struct error *err)
{
	for (*order = orders; *order < orders + ARRAY_LEN(orders); ++*order)
		if (!name || streq(name, (*order)->name))
			return true;
	return fail_as(err, ERROR_INVALID, "--sort: give cpu, memory, disk, net or age");
}

static bool show(const struct args *args, struct picture *picture, struct error *err)
{
	struct ask ask;

	if (!find_order(args_value(args, OPTION_SORT), &picture->order, err) ||
	    !ask_prepare(&ask, args, err) ||
	    !ask_send(&ask, REST_GET("/v1/status"), &picture->status, err) ||
	    !ask_send(&ask, REST_GET("/v1/vms"), &picture->vms, err))
		return false;
	if (args_value(args, OPTION_JSON))
		show_json(picture->vms.body);
	else if (args_value(args, OPTION_ONCE) || !isatty(STDOUT_FILENO))
		draw(picture, SIZE_MAX);
	else
		return keep_drawing(&ask.site, picture, err);
	return true;
}

static int top(const struct args *args, struct error *err)
{
	struct picture picture = { .status = REST_NO_REPLY, .vms = REST_NO_REPLY };
	bool was_shown = show(args, &picture, err);

	rest_reply_release(&picture.status);
	rest_reply_release(&picture.vms);
	return was_shown ? EXIT_SUCCESS : -1;
}

const struct command command_top = {
	.name = "top",
	.summary = "Watch what each VM uses",
	.forms = FORMS("[OPTIONS]"),
	.details =
		"Draws the list again each second, until q or Ctrl-C. Wakes no guest.\n"
		"\n"
		"CPU% is of one core. MEMORY is what a VM shares with no other, and DISK what its\n"
		"writes take up. A dash is a VM that is paused, or not yet measured.\n",
	.options = OPTIONS(OPTION_SORT, OPTION_ONCE, OPTION_JSON),
	.main = top,
};
