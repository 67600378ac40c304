#include "cli/command.h"
#include "cli/rest.h"
#include "cli/show.h"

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
	{ 0 },
};

static int ps(const struct args *args, struct error *err)
{
	scoped_reply reply = REST_NO_REPLY;
	struct site site;

	if (!site_find(&site, err))
		return -1;
	if (!rest_send(&site, REST_GET("/v1/sandboxes"), &reply, err)) {
		/* A private daemon comes and goes, and has no VMs while it is gone. */
		if (!site.is_private || !rest_found_no_daemon(err))
			return -1;
		reply.body = json_pack("{s:[]}", "sandboxes");
	}
	if (args_value(args, OPTION_JSON))
		show_json(reply.body);
	else
		show_table(columns, json_object_get(reply.body, "sandboxes"));
	return EXIT_SUCCESS;
}

const struct command command_ps = {
	.name = "ps",
	.summary = "List the VMs that serve a task",
	.forms = FORMS("[--json]"),
	.details =
		"Starts no daemon and wakes no guest. VMs that wait in the pool are not listed.\n",
	.options = OPTIONS(OPTION_JSON),
	.main = ps,
};
