#include <string.h>

#include "cli/ask.h"
#include "cli/command.h"
#include "cli/route.h"
#include "common/units.h"

#define TENANTS "/v1/tenants"
#define QUOTA_MAX (BIT(53) - 1) /* what every reader of JSON holds exactly */

#define QUOTA_DETAILS \
	"A quota's VALUE is a whole number, or `none` for no limit. The names are:\n" \
	"  vms, vcpus, memory_mib, disk_mib   what its runs may hold at once\n" \
	"  run_time_s                         the longest timeout of a run\n" \
	"  cpu_budget_s                       CPU time in a calendar month\n" \
	"  stored_mib                         kept results\n" \
	"  requests_per_s, requests           its rate, and how many may be in progress\n" \
	"  cpu_weight                         its share of a busy host, from 1 to 10000\n"

/* The daemon judges the name and the range. */
static bool add_quota(json_t *quotas, const char *text, struct error *err)
{
	const char *equals = strchr(text, '=');
	bool is_none = equals && streq(equals + 1, "none");
	uint64_t limit = 0;

	if (equals && equals > text &&
	    (is_none || parse_count(equals + 1, 0, QUOTA_MAX, &limit, err)) &&
	    json_object_setn_new(quotas, text, (size_t)(equals - text),
				 is_none ? json_null() : json_integer((json_int_t)limit)) == 0)
		return true;
	return fail_as(err, ERROR_INVALID,
		       "--quota %s: give NAME=VALUE, where VALUE is a whole number or none", text);
}

/* Sends `body` with the command's quotas added, and prints the tenant. */
static int submit(const struct args *args, const char *method, const char *path, json_t *body,
		  struct error *err)
{
	json_t *quotas = json_object();

	json_object_set_new(body, "quotas", quotas);
	for (const struct arg *arg = args->given; arg->id; arg++)
		if (arg->id == OPTION_QUOTA && !add_quota(quotas, arg->value, err))
			return -1;

	scoped_json *tenant = ask_once(args, method, path, body, err);

	if (!tenant)
		return -1;
	if (args_value(args, OPTION_JSON))
		show_json(tenant);
	else
		show_line(args->operands[0]);
	return EXIT_SUCCESS;
}

static int create(const struct args *args, struct error *err)
{
	scoped_json *body = json_pack("{s:o}", "name", json_text(args->operands[0]));

	return submit(args, "POST", TENANTS, body, err);
}

static int set(const struct args *args, struct error *err)
{
	scoped_heap char *path = route_to(TENANTS, args->operands[0]);
	scoped_json *body = json_object();

	if (args_value(args, OPTION_QUOTA))
		return submit(args, "PATCH", path, body, err);
	fail_as(err, ERROR_INVALID, "give at least one --quota NAME=VALUE");
	return -1;
}

static char *as_limit(const json_t *value)
{
	return json_is_null(value) ? xstrdup("none") : show_as_count(value);
}

static int list(const struct args *args, struct error *err)
{
	static const struct show_column columns[] = {
		{ "NAME", "name", show_as_text },
		{ "VMS", "used.vms", show_as_count },
		{ "MAX VMS", "quotas.vms", as_limit },
		{ "MEMORY", "used.memory_mib", show_as_mib },
		{ "STORED", "used.stored_mib", show_as_mib },
		{ "CREATED", "created_at", show_as_text },
		{ 0 },
	};

	return ask_to_list(args, TENANTS, "tenants", columns, err);
}

static void print_quotas(const json_t *tenant)
{
	static const struct show_column columns[] = {
		{ "QUOTA", "name", show_as_text },
		{ "USED", "used", show_as_count },
		{ "LIMIT", "limit", as_limit },
		{ 0 },
	};
	const json_t *used = json_object_get(tenant, "used");
	scoped_json *rows = json_array();
	const char *name;
	json_t *limit;

	json_object_foreach(json_object_get(tenant, "quotas"), name, limit)
		json_array_append_new(rows, json_pack("{s:s, s:O?, s:O}", "name", name, "used",
						      json_object_get(used, name), "limit", limit));
	show_table(columns, rows);
}

static int show(const struct args *args, struct error *err)
{
	scoped_heap char *path = route_to(TENANTS, args->operands[0]);
	scoped_json *tenant = ask_once(args, "GET", path, NULL, err);

	if (!tenant)
		return -1;
	if (args_value(args, OPTION_JSON))
		show_json(tenant);
	else
		print_quotas(tenant);
	return EXIT_SUCCESS;
}

static int delete_tenant(const struct args *args, struct error *err)
{
	return ask_to_delete(args, TENANTS, err);
}

static const struct command tenant_create = {
	.name = "create",
	.summary = "Add a tenant",
	.forms = FORMS("NAME [--quota NAME=VALUE]..."),
	.details =
		"NAME has 1 to 63 of a-z, 0-9 and -. A quota that you leave out has its default.\n"
		"\n" QUOTA_DETAILS "\n"
		"Example:\n"
		"  mayfly tenant create acme --quota vms=4 --quota cpu_budget_s=36000\n",
	.options = OPTIONS(OPTION_QUOTA, OPTION_JSON),
	.operands = OPERANDS("NAME"),
	.main = create,
};

static const struct command tenant_ls = {
	.name = "ls",
	.summary = "List the tenants and what they hold now",
	.forms = FORMS("[--json]"),
	.details = "A key that names a tenant sees only that one.\n",
	.options = OPTIONS(OPTION_JSON),
	.main = list,
};

static const struct command tenant_show = {
	.name = "show",
	.summary = "Show a tenant's quotas and its use of each",
	.forms = FORMS("NAME [--json]"),
	.details = "`mayfly tenant set --help` explains the quotas.\n",
	.options = OPTIONS(OPTION_JSON),
	.operands = OPERANDS("NAME"),
	.main = show,
};

static const struct command tenant_set = {
	.name = "set",
	.summary = "Change a tenant's quotas",
	.forms = FORMS("NAME --quota NAME=VALUE..."),
	.details = "The quotas that you leave out stay as they are.\n\n" QUOTA_DETAILS,
	.options = OPTIONS(OPTION_QUOTA, OPTION_JSON),
	.operands = OPERANDS("NAME"),
	.main = set,
};

static const struct command tenant_rm = {
	.name = "rm",
	.summary = "Delete a tenant, with its runs, keys and results",
	.forms = FORMS("NAME"),
	.details =
		"This cannot be undone, and the name can never be used again. The tenant's usage\n"
		"and audit events stay.\n",
	.options = NO_OPTIONS,
	.operands = OPERANDS("NAME"),
	.main = delete_tenant,
};

const struct command command_tenant = {
	.name = "tenant",
	.summary = "Manage tenants and their quotas",
	.forms = FORMS("COMMAND [OPTIONS]"),
	.details =
		"A tenant sees only its own runs. `mayfly key create` lets somebody act as one.\n"
		"Runs without a key belong to the tenant `default`.\n",
	.members = MEMBERS(&tenant_create, &tenant_ls, &tenant_show, &tenant_set, &tenant_rm),
};
