#include "cli/ask.h"
#include "cli/command.h"
#include "cli/route.h"

static char *as_amount(const json_t *value)
{
	return xasprintf("%.3f", json_number_value(value));
}

static const struct show_column columns[] = {
	{ "TENANT", "tenant", show_as_text },
	{ "RUNS", "runs", show_as_count },
	{ "CPU-SECONDS", "cpu_seconds", as_amount },
	{ "MIB-SECONDS", "mib_seconds", as_amount },
	{ 0 },
};

static int usage(const struct args *args, struct error *err)
{
	scoped_buf path = { 0 };

	buf_add_text(&path, "/v1/usage");
	route_add_query(&path, "tenant", args_value(args, OPTION_TENANT));
	route_add_query(&path, "from", args_value(args, OPTION_FROM));
	route_add_query(&path, "to", args_value(args, OPTION_TO));
	return ask_to_list(args, buf_text(&path), "usage", columns, err);
}

const struct command command_usage = {
	.name = "usage",
	.summary = "Show each tenant's runs, CPU time and memory in a period",
	.forms = FORMS("[OPTIONS]"),
	.details =
		"TIME is a date in UTC, such as 2026-12-01, or an RFC 3339 time. The period has\n"
		"its start and not its end, so adjacent periods add up exactly.\n"
		"\n"
		"Example:\n"
		"  mayfly usage --tenant acme --from 2026-11-01 --to 2026-12-01\n",
	.options = OPTIONS(OPTION_TENANT, OPTION_FROM, OPTION_TO, OPTION_JSON),
	.main = usage,
};
