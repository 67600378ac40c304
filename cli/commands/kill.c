/* `kill` and `rm`. */
#include "cli/ask.h"
#include "cli/command.h"
#include "cli/patience.h"
#include "cli/route.h"
#include "common/log.h"

/* By the list of VMs, since an operator may cancel a tenant's run but not read it. */
static bool has_vm(const struct ask *ask, const char *id)
{
	scoped_reply reply = REST_NO_REPLY;
	const json_t *sandbox;
	struct error ignored;
	size_t i;

	if (!ask_send(ask, REST_GET("/v1/sandboxes"), &reply, &ignored))
		return false;
	json_array_foreach(json_object_get(reply.body, "sandboxes"), i, sandbox) {
		const char *listed = json_get_text(sandbox, "id");

		if (listed && streq(listed, id))
			return true;
	}
	return false;
}

/* Returns once the run is over, so that `logs` has its result and `rm` may follow. */
static bool cancel(const struct ask *ask, const char *id, struct error *err)
{
	scoped_heap char *path = route_to("/v1/runs", id);
	struct patience patience = patience_for(REST_TIMEOUT);
	scoped_reply reply = REST_NO_REPLY;

	if (!ask_send(ask, REST_REQUEST("DELETE", path, NULL), &reply, err)) {
		if (reply.status == STATUS_CONFLICT)
			log_line("%s has already finished; `mayfly rm` forgets its result", id);
		return reply.status == STATUS_CONFLICT;
	}
	while (has_vm(ask, id))
		if (!patience_wait(&patience, NULL))
			return fail(err, "%s was cancelled, but has yet to end", id);
	return true;
}

static bool forget(const struct ask *ask, const char *id, struct error *err)
{
	scoped_heap char *run = route_to("/v1/runs", id);
	scoped_heap char *path = xasprintf("%s?forget=true", run);
	scoped_reply reply = REST_NO_REPLY;

	return ask_send(ask, REST_REQUEST("DELETE", path, NULL), &reply, err);
}

static int perform(bool (*act)(const struct ask *, const char *, struct error *),
		   const struct args *args, struct error *err)
{
	struct ask ask = { 0 };

	if (!ask_prepare(&ask, args, err) || !act(&ask, args->operands[0], err))
		return -1;
	show_line(args->operands[0]);
	return EXIT_SUCCESS;
}

static int kill_run(const struct args *args, struct error *err)
{
	return perform(cancel, args, err);
}

static int remove_run(const struct args *args, struct error *err)
{
	return perform(forget, args, err);
}

const struct command command_kill = {
	.name = "kill",
	.summary = "Cancel a run",
	.forms = FORMS("ID"),
	.details =
		"Destroys the run's VM and returns when it has ended. A kept run's output so far\n"
		"stays for `mayfly logs`. A run that has already finished is left as it is,\n"
		"which is no error.\n",
	.options = NO_OPTIONS,
	.operands = OPERANDS("ID"),
	.main = kill_run,
};

const struct command command_rm = {
	.name = "rm",
	.summary = "Forget a finished run, with its output and files",
	.forms = FORMS("ID"),
	.details = "The daemon does so by itself a day after the run's end, unless it was given\n"
		   "another --keep-results. A run that is still going is refused.\n",
	.options = NO_OPTIONS,
	.operands = OPERANDS("ID"),
	.main = remove_run,
};
