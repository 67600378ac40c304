/*
 * Runs `-c CODE` or a script as Py_RunMain() does. That function cannot be told of a new program,
 * and on SystemExit it would go straight into the teardown.
 */
#pragma once

#include <stdio.h>

struct python_program {
	char *code; /* or else the next two */
	FILE *file;
	char *path;	    /* __file__ */
	const char *folder; /* sys.path[0] */
};

/* Exits on a folder, an archive, bytecode or a file that cannot be read. */
struct python_program python_program_open(char **argv);

/* Returns the exit code. __main__ must have a script's __file__ and the like by now. */
int python_program_run(const struct python_program *program);
