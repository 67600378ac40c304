/* Turns what the user typed into the JSON of a request. Every failure names the option. */
#pragma once

#include "cli/args.h"
#include "common/json.h"

/* The options that shape a VM and its environment, for a command's list. */
#define WISH_VM_OPTIONS \
	OPTION_ENV, OPTION_TEMPLATE, OPTION_TIMEOUT, OPTION_MEMORY, OPTION_CPUS, OPTION_DISK

/* Adds the fields for those of them that were given. The daemon has the defaults. */
bool wish_add_vm(json_t *request, const struct args *args, struct error *err);

/* Adds what to run: FILE [ARG...], -c CODE [ARG...] or -- PROGRAM [ARG...]. */
bool wish_add_program(json_t *request, const struct args *args, struct error *err);

/* Adds all of standard input, unless that is a terminal. Call it last: it takes the room left. */
bool wish_add_input(json_t *request, struct error *err);
