/* The commands form a tree. The first words of a command line lead from its root to one of them. */
#include "cli/command.h"

#include <stdio.h>
#include <string.h>

#include "cli/complete.h"
#include "common/buf.h"

static int help(const struct args *args, struct error *err);

const struct command command_help = {
	.name = "help",
	.summary = "Explain a command",
	.forms = FORMS("[COMMAND...]"),
	.details = "Without COMMAND, lists them all.\n",
	.options = NO_OPTIONS,
	.takes_rest = true,
	.main = help,
};

const struct command command_root = {
	.name = "mayfly",
	.summary = "Run untrusted code, each task in a throwaway microVM",
	.forms = FORMS("COMMAND [OPTIONS]", "--version"),
	.details = "Environment:\n"
		   "  MAYFLY_HOME     where your daemon keeps its state (~/.local/share/mayfly)\n"
		   "  MAYFLY_SOCKET   the daemon's socket ($MAYFLY_HOME/api.sock)\n"
		   "  MAYFLY_API_KEY  a key to send with each request; it picks the tenant\n"
		   "  MAYFLY_ACCEL    the default for --accel\n"
		   "\n"
		   "Try: mayfly run -l python -c 'print(6 * 7)'\n",
	.members = MEMBERS(
		&command_run, &command_ps, &command_top, &command_dashboard, &command_logs,
		&command_kill, &command_rm, &command_create, &command_exec, &command_shell,
		&command_command, &command_cp, &command_port_forward, &command_network,
		&command_pause, &command_resume, &command_extend, &command_fork, &command_snapshot,
		&command_commit, &command_mcp, &command_template, &command_workspace,
		&command_secret, &command_tenant, &command_key, &command_usage, &command_audit,
		&command_env, &command_serve, &command_drain, &command_shutdown, &command_backup,
		&command_restore, &command_master_key, &command_doctor, &command_help),
};

static bool asks_for_help(const char *word)
{
	return streq(word, "--help") || streq(word, "-h");
}

const struct command *command_member(const struct command *command, const char *name)
{
	for (const struct command *const *member = command->members; member && *member; member++)
		if (streq((*member)->name, name))
			return *member;
	return NULL;
}

/* Takes names off `*words` for as long as they lead further, and spells them out in `title`. */
static const struct command *find(char ***words, struct buf *title, struct error *err)
{
	const struct command *command = &command_root;

	buf_add_text(title, command_root.name);
	for (; command->members && **words && !asks_for_help(**words); ++*words) {
		const struct command *member = command_member(command, **words);

		if (!member && command->main)
			break;
		if (!member) {
			fail_as(err, ERROR_INVALID,
				"\"%s\" is not a command; `%s --help` lists them", **words,
				buf_text(title));
			return NULL;
		}
		command = member;
		buf_add_text(title, " ");
		buf_add_text(title, command->name);
	}
	return command;
}

static void describe(FILE *out, const struct command *command, const char *title)
{
	for (const char *const *form = command->forms; *form; form++)
		fprintf(out, "%-6s %s %s\n", form == command->forms ? "Usage:" : "", title, *form);
	fprintf(out, "\n%s.\n\n", command->summary);
	if (command->members) {
		fputs("Commands:\n", out);
		for (const struct command *const *member = command->members; *member; member++)
			fprintf(out, "  %-16s%s\n", (*member)->name, (*member)->summary);
		fputs("\n", out);
	}
	fputs(command->details, out);
}

static int print_help(const struct command *command, const char *title)
{
	describe(stdout, command, title);
	if (command->main) {
		puts("\nOptions:");
		args_print_help(command->options);
	}
	return EXIT_SUCCESS;
}

static int help(const struct args *args, struct error *err)
{
	char **words = args->operands;
	scoped_buf title = { 0 };
	const struct command *command = find(&words, &title, err);

	return command ? print_help(command, buf_text(&title)) : -1;
}

/* An empty operand is a missing one: most often a shell variable that was never set. */
static bool check_operands(const struct command *command, char **operands, struct error *err)
{
	for (const char *const *name = command->operands; name && *name; operands++) {
		bool is_optional = starts_with(*name, "[");
		const char *bare = *name + is_optional;

		if (is_optional && !*operands)
			return true;
		if (!*operands || !**operands)
			return fail(err, "%.*s is %s", (int)strcspn(bare, "]."), bare,
				    is_optional ? "empty" : "missing");
		if (!ends_with(*name, "...") || !operands[1])
			name++;
	}
	return command->takes_rest || !*operands ||
	       fail(err, "unexpected argument \"%s\"", *operands);
}

static size_t count_operands(const struct command *command)
{
	size_t count = 0;

	while (command->operands && command->operands[count])
		count++;
	return count;
}

static int perform(const struct command *command, const char *title, char **words,
		   struct error *err)
{
	size_t mingled = command->takes_rest ? count_operands(command) : ARGS_ANY_ORDER;
	scoped(args) *args = args_parse(words, command->options, mingled, err);

	if (args && args_value(args, OPTION_HELP))
		return print_help(command, title);
	if (args && check_operands(command, args->operands, err))
		return command->main(args, err);
	fail_as(err, ERROR_INVALID, "%s; see `%s --help`", err->message, title);
	return -1;
}

int command_dispatch(char **words, struct error *err)
{
	if (*words && streq(*words, "--version")) {
		puts("mayfly " MAYFLY_VERSION);
		return EXIT_SUCCESS;
	}
	if (*words && streq(*words, "--complete"))
		return complete_line(words + 1);
	if (*words && asks_for_help(*words))
		return perform(&command_help, "mayfly help", words + 1, err);

	scoped_buf title = { 0 };
	const struct command *command = find(&words, &title, err);

	if (!command)
		return -1;
	if (command->main)
		return perform(command, buf_text(&title), words, err);
	if (*words)
		return print_help(command, buf_text(&title));
	describe(stderr, command, buf_text(&title));
	return EXIT_MAYFLY;
}
