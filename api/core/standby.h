/*
 * An interpreter that has been started before a snapshot, and waits there for a run's code
 * (docs/standby.md). The daemon only guesses which suits a run; the agent makes sure.
 */
#pragma once

#include "api/core/program.h"

enum standby { STANDBY_NONE, STANDBY_PYTHON, STANDBY_PANDAS, STANDBY_NODE, STANDBY_COUNT };

struct standby_kind {
	const char *name;	 /* the agent's for it */
	const char *interpreter; /* with the option before its code */
	const char *code_option;
	const char *trial; /* the asset with such code, for recording a working set */
};

extern const struct standby_kind standby_kinds[STANDBY_COUNT];

enum standby standby_for(const struct program *program);
