/*
 * `kill` and `rm`. The API has one DELETE for both, which cancels a run that is going and forgets
 * one that has finished, so each command looks first.
 */
#include "cli/ask.h"
#include "cli/command.h"
#include "cli/patience.h"
#include "cli/route.h"
#include "common/log.h"

struct target {
	struct ask ask;
	const char *id;
	const char *path;
	bool is_running;
};

static bool has_vm(const struct target *run)
{
	scoped_reply reply = REST_NO_REPLY;
	const json_t *sandbox;
	struct error ignored;
	size_t i;

	if (!ask_send(&run->ask, REST_GET("/v1/sandboxes"), &reply, &ignored))
		return false;
	json_array_foreach(json_object_get(reply.body, "sandboxes"), i, sandbox) {
		const char *id = json_get_text(sandbox, "id");

		if (id && streq(id, run->id))
			return true;
	}
	return false;
}

/* Sets `is_running`. */
static bool look(struct target *run, struct error *err)
{
	scoped_reply reply = REST_NO_REPLY;

	if (ask_send(&run->ask, REST_GET(run->path), &reply, err)) {
		const char *state = json_get_text(reply.body, "state");

		run->is_running = state && !streq(state, "finished");
		return true;
	}

	/* An operator cannot read a tenant's run, but sees its VM. */
	run->is_running = err->kind == ERROR_NOT_FOUND && has_vm(run);

	/* Only the result of a finished run can be too large. */
	return run->is_running || err->kind == ERROR_TOO_LARGE;
}

/* Returns once the run is over, so that `logs` has its result and `rm` may follow. */
static bool cancel(struct target *run, struct error *err)
{
	struct patience patience = patience_for(REST_TIMEOUT);
	scoped_reply reply = REST_NO_REPLY;

	if (!run->is_running) {
		log_line("%s has already finished; `mayfly rm` forgets its result", run->id);
		return true;
	}
	if (!ask_send(&run->ask, REST_REQUEST("DELETE", run->path, NULL), &reply, err))
		return false;
	if (reply.status != STATUS_ACCEPTED)
		return fail(err, "%s finished just before it was cancelled, and its result is lost",
			    run->id);
	while (look(run, err) && run->is_running)
		if (!patience_wait(&patience, NULL))
			return fail(err, "%s was cancelled, but has yet to end", run->id);
	return true;
}

static bool forget(struct target *run, struct error *err)
{
	scoped_reply reply = REST_NO_REPLY;

	if (run->is_running)
		return fail_as(err, ERROR_CONFLICT, "%s is still running; `mayfly kill` cancels it",
			       run->id);
	return ask_send(&run->ask, REST_REQUEST("DELETE", run->path, NULL), &reply, err);
}

static int look_and(bool (*act)(struct target *, struct error *), const struct args *args,
		    struct error *err)
{
	scoped_heap char *path = route_to("/v1/runs", args->operands[0]);
	struct target run = { .id = args->operands[0], .path = path };

	if (!ask_prepare(&run.ask, args, err) || !look(&run, err) || !act(&run, err))
		return -1;
	show_line(run.id);
	return EXIT_SUCCESS;
}

static int kill_run(const struct args *args, struct error *err)
{
	return look_and(cancel, args, err);
}

static int remove_run(const struct args *args, struct error *err)
{
	return look_and(forget, args, err);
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
