/* The one program that the emulated host is there to run. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

/* Zeroed has no command yet. It lasts as long as init, so nothing frees it. */
struct program {
	char **argv;
	size_t argc;
	int outputs[2]; /* the write ends of its pipes, until it starts */
	pid_t pid;
};

/* Owns `word`. */
void program_add_argument(struct program *program, char *word);

/* Makes the pipe for standard output (0) or error (1), and returns the end to read. */
int program_open_output(struct program *program, size_t which, struct error *err);

/* Both outputs must be open. A command that cannot run exits with 126 or 127, as in a shell. */
bool program_start(struct program *program, struct error *err);
