#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/pages.h"
#include "cli/route.h"

static const struct show_column columns[] = {
	{ "ID", "id", show_as_text },
	{ "KIND", "kind", show_as_text },
	{ "STATE", "state", show_as_text },
	{ "TENANT", "tenant", show_as_text },
	{ "TEMPLATE", "template", show_as_text },
	{ "CPUS", "cpus", show_as_count },
	{ "MEMORY", "memory_mib", show_as_mib },
	{ "DISK", "disk_mib", show_as_mib },
	{ "AGE", "age_ms", show_as_ms },
	{ "LABELS", "labels", show_as_labels },
	{ 0 },
};

static bool add_filters(struct buf *path, const struct args *args, struct error *err)
{
	route_add_query(path, "state", args_value(args, OPTION_STATE));
	route_add_query(path, "kind", args_value(args, OPTION_KIND));
	route_add_query(path, "template", args_value(args, OPTION_OF_TEMPLATE));
	for (const struct arg *arg = args->given; arg->id; arg++) {
		if (arg->id != OPTION_WITH_LABEL)
			continue;

		int len = (int)strcspn(arg->value, "=");
		scoped_heap char *name = xasprintf("label.%.*s", len, arg->value);

		if (len == 0 || !arg->value[len])
			return fail_as(err, ERROR_INVALID, "--label: give KEY=VALUE");
		route_add_query(path, name, arg->value + len + 1);
	}
	return true;
}

static int ps(const struct args *args, struct error *err)
{
	static const struct pages sandboxes = { "sandboxes", columns, NULL };
	scoped_buf path = route_make(ROUTE_SANDBOXES);
	struct site site;

	if (!add_filters(&path, args, err) || !site_find(&site, err))
		return -1;

	/*
	 * Paused sandboxes outlast their daemon, so only a home that never had one is surely empty.
	 */
	if (!site.is_private || site_generation(&site) || site_was_served(&site))
		return pages_print(&sandboxes, path.data, args, err);
	if (args_value(args, OPTION_JSON))
		puts("{\"sandboxes\":[]}");
	else if (!args_value(args, OPTION_QUIET))
		show_table(columns, NULL);
	return EXIT_SUCCESS;
}

const struct command command_ps = {
	.name = "ps",
	.summary = "List the runs and the sandboxes, paused ones too",
	.forms = FORMS("[OPTIONS]"),
	.details = "Oldest first. Wakes no guest. VMs that wait in the pool are not listed.\n"
		   "\n"
		   "Example:\n"
		   "  mayfly kill $(mayfly ps -q --state paused --label task=42)\n",
	.options = OPTIONS(OPTION_STATE, OPTION_KIND, OPTION_OF_TEMPLATE, OPTION_WITH_LABEL,
			   OPTION_QUIET, OPTION_JSON),
	.main = ps,
};
