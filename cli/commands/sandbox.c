/* The life of a sandbox: `pause`, `resume`, `extend`, `commit`, `fork` and `snapshot`. */
#include "cli/ask.h"
#include "cli/command.h"
#include "cli/commit.h"
#include "cli/route.h"
#include "cli/wish.h"
#include "common/log.h"

#define SNAPSHOTS "/v1/snapshots"

/*
 * Sends `body`, with the options added, to the route of the first operand. The caller owns the
 * reply.
 */
static json_t *act(const struct args *args, const char *method, const char *pattern, json_t *body,
		   struct error *err)
{
	scoped_buf path = route_make(pattern, args->operands[0]);
	json_t *reply = wish_add_options(body, args, err)
				? ask_patiently(args, method, path.data, body, err)
				: NULL;

	commit_warn(json_object_get(reply, "workspace_commit"), false);
	return reply;
}

static int pause_sandbox(const struct args *args, struct error *err)
{
	scoped_json *body = json_object();
	scoped_json *sandbox = act(args, "POST", ROUTE_SANDBOX "/pause", body, err);

	return ask_show_field(args, sandbox, "id");
}

static int resume(const struct args *args, struct error *err)
{
	scoped_json *body = json_object();
	scoped_json *sandbox = act(args, "POST", ROUTE_SANDBOX "/resume", body, err);

	return ask_show_field(args, sandbox, "id");
}

static int extend(const struct args *args, struct error *err)
{
	scoped_json *body = json_object();

	if (!wish_add(body, OPTION_LIFETIME, args->operands[1], err))
		return -1;

	scoped_json *sandbox = act(args, "PATCH", ROUTE_SANDBOX, body, err);

	return ask_show_field(args, sandbox, "expires_at");
}

static int commit(const struct args *args, struct error *err)
{
	scoped_json *body = json_object();
	scoped_json *reply = act(args, "POST", ROUTE_SANDBOX "/commit", body, err);
	const json_t *workspace = json_object_get(reply, "workspace");
	bool is_committed = json_is_true(json_object_get(workspace, "committed"));

	if (!reply)
		return -1;
	commit_warn(workspace, true);
	if (args_value(args, OPTION_JSON))
		show_json(reply);
	else if (is_committed)
		commit_print(workspace, false);
	return is_committed ? EXIT_SUCCESS : EXIT_MAYFLY;
}

static int fork_sandbox(const struct args *args, struct error *err)
{
	scoped_json *body = json_object();
	scoped_json *reply = act(args, "POST", ROUTE_SANDBOX "/fork", body, err);
	const json_t *forks = json_object_get(reply, "forks"), *child;
	int status = EXIT_SUCCESS;
	size_t i;

	if (!reply)
		return -1;
	if (args_value(args, OPTION_JSON))
		show_json(reply);
	json_array_foreach(forks, i, child) {
		const char *id = json_get_text(json_object_get(child, "sandbox"), "id");
		const char *cause = json_get_text(json_object_get(child, "error"), "message");

		if (!id) {
			log_line("fork %zu of %zu failed: %s", i + 1, json_array_size(forks),
				 cause ? cause : "the daemon gave no cause");
			status = EXIT_MAYFLY;
		} else if (!args_value(args, OPTION_JSON)) {
			show_line(id);
		}
	}
	return status;
}

static int take_snapshot(const struct args *args, struct error *err)
{
	scoped_json *body = json_pack("{s:o}", "name", json_text(args->operands[1]));
	scoped_json *snapshot = act(args, "POST", ROUTE_SANDBOX "/snapshots", body, err);

	return ask_show_field(args, snapshot, "name");
}

static char *show_holdings(const json_t *has_memory)
{
	return xstrdup(json_is_true(has_memory) ? "memory, disk" : "disk");
}

static int list_snapshots(const struct args *args, struct error *err)
{
	static const struct show_column columns[] = {
		{ "NAME", "name", show_as_text },	   { "SANDBOX", "sandbox", show_as_text },
		{ "CREATED", "created_at", show_as_text }, { "CPUS", "cpus", show_as_count },
		{ "MEMORY", "memory_mib", show_as_mib },   { "DISK", "disk_mib", show_as_mib },
		{ "HOLDS", "memory", show_holdings },	   { 0 },
	};

	return ask_to_list(args, SNAPSHOTS, "snapshots", columns, err);
}

static int remove_snapshot(const struct args *args, struct error *err)
{
	return ask_to_delete(args, SNAPSHOTS, err);
}

const struct command command_pause = {
	.name = "pause",
	.summary = "Store a sandbox and stop its VM",
	.forms = FORMS("ID [OPTIONS]"),
	.details =
		"Its processes go on where they were when it is resumed. A paused sandbox has no\n"
		"deadline, and outlasts the daemon and the host.\n",
	.options = OPTIONS(OPTION_NO_MEMORY, OPTION_JSON),
	.operands = OPERANDS("ID"),
	.main = pause_sandbox,
};

const struct command command_resume = {
	.name = "resume",
	.summary = "Let a paused sandbox go on",
	.forms = FORMS("ID [OPTIONS]"),
	.details =
		"Its lifetime begins again, as long as at its creation unless you give --timeout.\n"
		"--no-memory gets at its files on a CPU that cannot resume its processes.\n",
	.options = OPTIONS(OPTION_LIFETIME, OPTION_NO_MEMORY, OPTION_JSON),
	.operands = OPERANDS("ID"),
	.main = resume,
};

const struct command command_extend = {
	.name = "extend",
	.summary = "Move a sandbox's deadline",
	.forms = FORMS("ID DURATION [--json]"),
	.details =
		"The new deadline, which is printed, is DURATION from now. It may be the sooner.\n",
	.options = OPTIONS(OPTION_JSON),
	.operands = OPERANDS("ID", "DURATION"),
	.main = extend,
};

const struct command command_commit = {
	.name = "commit",
	.summary = "Commit what a sandbox wrote to its workspace",
	.forms = FORMS("ID [--json]"),
	.details = "For a sandbox that was made with -w NAME:rw. It goes on running.\n",
	.options = OPTIONS(OPTION_JSON),
	.operands = OPERANDS("ID"),
	.main = commit,
};

const struct command command_fork = {
	.name = "fork",
	.summary = "Copy a running sandbox, and print the copies' ids",
	.forms = FORMS("ID [OPTIONS]"),
	.details =
		"Each copy goes on from this moment, with the same processes, files and secrets.\n"
		"If some cannot be made, the others' ids are printed and the status is 125.\n",
	.options = OPTIONS(OPTION_COUNT, OPTION_LIFETIME, OPTION_JSON),
	.operands = OPERANDS("ID"),
	.main = fork_sandbox,
};

static const struct command snapshot_ls = {
	.name = "ls",
	.summary = "List the snapshots",
	.forms = FORMS("[--json]"),
	.details = "A tenant sees only its own.\n",
	.options = OPTIONS(OPTION_JSON),
	.main = list_snapshots,
};

static const struct command snapshot_rm = {
	.name = "rm",
	.summary = "Delete a snapshot",
	.forms = FORMS("NAME"),
	.details = "Sandboxes that were made from it go on.\n",
	.options = NO_OPTIONS,
	.operands = OPERANDS("NAME"),
	.main = remove_snapshot,
};

const struct command command_snapshot = {
	.name = "snapshot",
	.summary = "Keep a sandbox's state under a name",
	.forms = FORMS("ID NAME [OPTIONS]", "COMMAND [OPTIONS]"),
	.details = "`mayfly create -t NAME` makes a sandbox that starts from there.\n",
	.members = MEMBERS(&snapshot_ls, &snapshot_rm),
	.options = OPTIONS(OPTION_NO_MEMORY, OPTION_JSON),
	.operands = OPERANDS("ID", "NAME"),
	.main = take_snapshot,
};
