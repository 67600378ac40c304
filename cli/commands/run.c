#include <string.h>

#include "cli/attach.h"
#include "cli/autostart.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/route.h"
#include "cli/stock.h"
#include "cli/wish.h"

static bool check_detaching(const struct args *args, struct error *err)
{
	const char *key = args_value(args, OPTION_IDEMPOTENCY_KEY);
	bool detach = args_value(args, OPTION_DETACH);

	if (detach && args_value(args, OPTION_OUT))
		return fail_as(err, ERROR_INVALID,
			       "-o does not go with --detach; `mayfly logs ID -o DIR` brings the "
			       "files back");
	if (key && !detach)
		return fail_as(err, ERROR_INVALID, "--idempotency-key goes only with --detach");
	/* A blank header would not be sent, and a repeat would quietly run again. */
	if (key && !key[strspn(key, " \t\n\v\f\r")])
		return fail_as(err, ERROR_INVALID, "--idempotency-key is empty");
	return true;
}

/* Whatever can be found wrong on this side is found before a daemon or a VM starts. */
static int run(const struct args *args, struct error *err)
{
	bool detach = args_value(args, OPTION_DETACH);
	scoped_json *body = json_object();
	struct site site;
	enum accel accel;

	interrupt_exits();
	if (!check_detaching(args, err) || !wish_add_options(body, args, err) ||
	    !wish_add_program(body, args, args->operands, "mayfly run", err) ||
	    !accel_wanted(args, &accel, err) || !site_find(&site, err))
		return -1;

	scoped(copy_in) *files_in = copy_in_plan(args, err);
	scoped(copy_out) *files_out = NULL;

	if (!files_in || !copy_out_as_asked(args, &files_out, err))
		return -1;
	if (files_out || detach)
		json_object_set_new(body, "return_files", json_true());
	if (detach) {
		json_object_set_new(body, "detach", json_true());
		if (!wish_add_input(body, err))
			return -1;
	}

	struct rest_request request = {
		.method = "POST",
		.path = "/v1/runs",
		.body = body,
		.idempotency_key = args_value(args, OPTION_IDEMPOTENCY_KEY),
		.slow_note = wish_slow_note(body),
		.upgrade = true,
	};
	scoped_reply reply = REST_NO_REPLY;

	if (!stock_ensure(&site, args_value(args, OPTION_TEMPLATE), err) ||
	    !autostart_send(&site, accel, &request, &reply, err))
		return -1;

	scoped_buf signals = route_make(ROUTE_RUN "/signal", reply.id);
	struct attachment attachment = {
		.mode = detach ? ATTACH_DETACH : ATTACH_RUN,
		.site = &site,
		.reply = &reply,
		.signal_route = detach ? NULL : signals.data,
		.writes_workspace = !detach && wish_writes_workspace(body),
		.files_in = take(files_in),
		.files_out = files_out,
		.as_json = args_value(args, OPTION_JSON),
	};

	return attach_task(&attachment, err);
}

const struct command command_run = {
	.name = "run",
	.summary = "Run a program in a fresh microVM, then destroy the VM",
	.forms = FORMS("[OPTIONS] FILE [ARG...]", "[OPTIONS] -l python|node|bash -c CODE [ARG...]",
		       "[OPTIONS] -- PROGRAM [ARG...]"),
	.details =
		"FILE is a script of yours; its extension or #! line gives the language. PROGRAM\n"
		"is one in the VM. Options go before either. The task runs as `user` in\n"
		"/home/user, with no network, files or variables of yours but those that you\n"
		"give it. Copying a folder leaves out .env*, .ssh and private keys.\n"
		"\n"
		"Input, output and Ctrl-C work as with a local program, and the exit status is\n"
		"the program's. Otherwise: 124 timed out, 137 out of memory, 126 could not be\n"
		"started, 127 not found, 125 Mayfly's own failure.\n"
		"\n"
		"With --detach, piped input is read to its end first, and the run goes on without\n"
		"this command. `mayfly logs` has its output, its files and its status.\n"
		"\n"
		"Examples:\n"
		"  mayfly run -f sales.csv -o results report.py\n"
		"  mayfly run -w sales --save-to reports report.py\n"
		"  mayfly run --package pip:httpx --allow api.github.com:443 stars.py\n"
		"  mayfly run -l node -c 'console.log(6 * 7)'\n"
		"  cat words.txt | mayfly run --timeout 10s -- sort -u\n",
	.options = OPTIONS(OPTION_LANGUAGE, OPTION_CODE, OPTION_FILE, OPTION_OUT, WISH_VM_OPTIONS,
			   OPTION_SAVE_TO, OPTION_TIMEOUT, OPTION_FRESH, OPTION_DETACH,
			   OPTION_IDEMPOTENCY_KEY, OPTION_JSON, OPTION_ACCEL),
	.takes_rest = true,
	.main = run,
};
