/* The commands of `mayfly`. Each has a file in commands/ and a place in command.c's table. */
#pragma once

#include "cli/args.h"

/* The exit status for Mayfly's own failures, wrong usage included. */
#define EXIT_MAYFLY 125

/* The status that a shell gives a program which a signal ended. */
#define EXIT_SIGNAL(number) (128 + (number))

/* A group, such as `tenant`, has `members`. A command has a `main`. `snapshot` is both. */
struct command {
	const char *name;
	const char *summary;	  /* one line, for the list of commands */
	const char *const *forms; /* what may follow the name, up to a NULL */
	const char *details;	  /* paragraphs for its own help */

	const struct command *const *members; /* up to a NULL */

	const enum option_id *options;
	/* Names up to a NULL; or NULL. "[NAME]" may be left out, and "NAME..." repeated. */
	const char *const *operands;
	bool takes_rest; /* any operands after those, and its options end at the first */

	/* Returns the exit status, or -1. ERROR_CANCELLED says that nobody reads the output. */
	int (*main)(const struct args *args, struct error *err);
};

#define FORMS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define OPERANDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define MEMBERS(...) ((const struct command *const[]){ __VA_ARGS__, NULL })

/* `mayfly` itself, whose members are the commands. */
extern const struct command command_root;

/* NULL if the command has no member of that name. */
const struct command *command_member(const struct command *command, const char *name);

/* Performs the command line `words`, which end with a NULL. Returns as a command's main() does. */
int command_dispatch(char **words, struct error *err);

extern const struct command command_audit;
extern const struct command command_backup;
extern const struct command command_command;
extern const struct command command_commit;
extern const struct command command_cp;
extern const struct command command_create;
extern const struct command command_dashboard;
extern const struct command command_doctor;
extern const struct command command_drain;
extern const struct command command_env;
extern const struct command command_exec;
extern const struct command command_extend;
extern const struct command command_fork;
extern const struct command command_help;
extern const struct command command_key;
extern const struct command command_kill;
extern const struct command command_logs;
extern const struct command command_master_key;
extern const struct command command_mcp;
extern const struct command command_network;
extern const struct command command_pause;
extern const struct command command_port_forward;
extern const struct command command_ps;
extern const struct command command_restore;
extern const struct command command_resume;
extern const struct command command_rm;
extern const struct command command_run;
extern const struct command command_secret;
extern const struct command command_serve;
extern const struct command command_shell;
extern const struct command command_shutdown;
extern const struct command command_snapshot;
extern const struct command command_template;
extern const struct command command_tenant;
extern const struct command command_top;
extern const struct command command_usage;
extern const struct command command_workspace;
extern const struct command command_workspace_get;
extern const struct command command_workspace_ls;
extern const struct command command_workspace_put;
extern const struct command command_workspace_rm;
