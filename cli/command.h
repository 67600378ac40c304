/* A command of `mayfly`. Each has a file in commands/ and a place in main.c's table. */
#pragma once

#include "cli/args.h"

/* The exit status for Mayfly's own failures, wrong usage included. */
#define EXIT_MAYFLY 125

/* The status that a shell gives a program which a signal ended. */
#define EXIT_SIGNAL(number) (128 + (number))

struct command {
	const char *name;
	const char *summary;	  /* one line, for the list of commands */
	const char *const *forms; /* what may follow the name, up to a NULL */
	const char *details;	  /* paragraphs for its own help */
	const enum option_id *options;
	bool takes_operands;

	/* Returns the exit status, or -1. ERROR_CANCELLED says that nobody reads the output. */
	int (*main)(const struct args *args, struct error *err);
};

#define FORMS(...) ((const char *const[]){ __VA_ARGS__, NULL })

extern const struct command command_doctor;
extern const struct command command_env;
extern const struct command command_ps;
extern const struct command command_run;
extern const struct command command_serve;
extern const struct command command_shutdown;
