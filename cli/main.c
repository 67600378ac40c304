/* mayfly: the command line. It is a client of the public API, like any other. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "cli/command.h"
#include "common/log.h"

static int help(const struct args *args, struct error *err);

static const struct command command_help = {
	.name = "help",
	.summary = "Explain a command",
	.forms = FORMS("[COMMAND]"),
	.details = "Without COMMAND, lists them all.\n",
	.options = (const enum option_id[]){ OPTION_HELP, OPTION_NONE },
	.takes_operands = true,
	.main = help,
};

static const struct command *const commands[] = {
	&command_run,	   &command_ps,	    &command_env,  &command_serve,
	&command_shutdown, &command_doctor, &command_help,
};

static const struct command *find_command(const char *name, struct error *err)
{
	if (streq(name, "--help") || streq(name, "-h"))
		return &command_help;
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		if (streq(name, commands[i]->name))
			return commands[i];
	fail_as(err, ERROR_INVALID, "\"%s\" is not a command; `mayfly help` lists them", name);
	return NULL;
}

static void print_overview(FILE *out)
{
	fputs("Usage: mayfly COMMAND [OPTIONS]\n"
	      "       mayfly --version\n\n"
	      "Run untrusted code, each task in a throwaway microVM.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		fprintf(out, "  %-16s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nEnvironment:\n"
	      "  MAYFLY_HOME     where your daemon keeps its state (~/.local/share/mayfly)\n"
	      "  MAYFLY_SOCKET   the daemon's socket ($MAYFLY_HOME/api.sock)\n"
	      "  MAYFLY_API_KEY  a key to send with each request\n"
	      "  MAYFLY_ACCEL    the default for --accel\n\n"
	      "Try: mayfly run -l python -c 'print(6 * 7)'\n",
	      out);
}

static int print_help(const struct command *command)
{
	for (const char *const *form = command->forms; *form; form++)
		printf("%-6s mayfly %s %s\n", form == command->forms ? "Usage:" : "", command->name,
		       *form);
	printf("\n%s.\n\n%s\nOptions:\n", command->summary, command->details);
	args_print_help(command->options);
	return EXIT_SUCCESS;
}

static int help(const struct args *args, struct error *err)
{
	if (!args->operands[0]) {
		print_overview(stdout);
		return EXIT_SUCCESS;
	}

	const struct command *command = find_command(args->operands[0], err);

	return command ? print_help(command) : -1;
}

static int perform(const struct command *command, char **words, struct error *err)
{
	scoped(args) *args = args_parse(words, command->options, err);

	if (args && args_value(args, OPTION_HELP))
		return print_help(command);
	if (args && (command->takes_operands || !args->operands[0]))
		return command->main(args, err);
	if (args)
		fail(err, "unexpected argument \"%s\"", args->operands[0]);
	fail_as(err, ERROR_INVALID, "%s; see `mayfly %s --help`", err->message, command->name);
	return -1;
}

static int dispatch(char **words, struct error *err)
{
	if (streq(words[0], "--version")) {
		puts("mayfly " MAYFLY_VERSION);
		return EXIT_SUCCESS;
	}

	const struct command *command = find_command(words[0], err);

	return command ? perform(command, words + 1, err) : -1;
}

/* A closed standard stream becomes /dev/null, or the next socket opened would stand in for it. */
static void occupy_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			exit(EXIT_MAYFLY);
}

/* Ends as a program does that has not ignored SIGPIPE. */
static int end_by_broken_pipe(void)
{
	signal(SIGPIPE, SIG_DFL);
	raise(SIGPIPE);
	return EXIT_SIGNAL(SIGPIPE);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	occupy_standard_streams();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_MAYFLY;
	}

	int status = dispatch(argv + 1, &err);

	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout))) {
		fail_errno(&err, "cannot write the output");
		if (err.kind == ERROR_CLOSED)
			err.kind = ERROR_CANCELLED;
		status = -1;
	}
	if (status >= 0)
		return status;
	if (err.kind == ERROR_CANCELLED)
		return end_by_broken_pipe();
	log_line("%s", err.message);
	return EXIT_MAYFLY;
}
