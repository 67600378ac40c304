#include "cli/attach.h"
#include "cli/autostart.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/wish.h"

/* Whatever can be found wrong on this side is found before a daemon or a VM starts. */
static int run(const struct args *args, struct error *err)
{
	const char *out_path = args_value(args, OPTION_OUT);
	scoped_json *body = json_object();
	struct site site;
	enum accel accel;

	interrupt_exits();
	if (!wish_add_vm(body, args, err) || !wish_add_program(body, args, err) ||
	    !accel_wanted(args, &accel, err) || !site_find(&site, err))
		return -1;

	scoped(copy_in) *files_in = copy_in_plan(args, err);
	scoped(copy_out) *files_out = files_in && out_path ? copy_out_open(out_path, err) : NULL;

	if (!files_in || (out_path && !files_out))
		return -1;
	if (files_out)
		json_object_set_new(body, "return_files", json_true());

	/* No task starts before the first frame, so the request can be repeated. */
	struct rest_request request = {
		.method = "POST",
		.path = "/v1/runs",
		.body = body,
		.upgrade = true,
	};
	scoped_reply reply = REST_NO_REPLY;

	if (!autostart_send(&site, accel, &request, &reply, err))
		return -1;

	struct attachment attachment = {
		.site = &site,
		.reply = &reply,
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
		"/home/user, with no network and none of your files or variables but those you\n"
		"give it. Copying a folder leaves out .env*, .ssh and private keys.\n"
		"\n"
		"Input, output and Ctrl-C work as with a local program, and the exit status is\n"
		"the program's. Otherwise: 124 timed out, 137 out of memory, 126 could not be\n"
		"started, 127 not found, 125 Mayfly's own failure.\n"
		"\n"
		"Examples:\n"
		"  mayfly run -f sales.csv -o results report.py\n"
		"  mayfly run -l node -c 'console.log(6 * 7)'\n"
		"  cat words.txt | mayfly run --timeout 10s -- sort -u\n",
	.options = OPTIONS(OPTION_LANGUAGE, OPTION_CODE, OPTION_FILE, OPTION_OUT, WISH_VM_OPTIONS,
			   OPTION_JSON, OPTION_ACCEL),
	.takes_operands = true,
	.main = run,
};
