#include "api/core/standby.h"

#include <string.h>

#include "common/scope.h"

#define HEAD_BYTES KiB(16) /* of a program, where its first imports are */

const struct standby_kind standby_kinds[STANDBY_COUNT] = {
	[STANDBY_PYTHON] = { "python", "python3", "-c", "trial-python.py" },
	[STANDBY_PANDAS] = { "pandas", "python3", "-c", "trial-pandas.py" },
	[STANDBY_NODE] = { "node", "node", "-e", "trial-node.js" },
};

static const char *word(const struct program *program, size_t index)
{
	return json_string_value(json_array_get(program->argv, index)) ?: "";
}

/* Any other option changes how an interpreter starts. */
static bool suits(enum standby standby, const struct program *program)
{
	const struct standby_kind *kind = &standby_kinds[standby];
	const char *second = word(program, 1);

	return streq(word(program, 0), kind->interpreter) &&
	       (streq(second, kind->code_option) || (*second && *second != '-'));
}

/* Whether the line imports a module that may come before pandas, or nothing. */
static bool may_precede_pandas(const char *line)
{
	static const char *const usual[] = { "__future__", "collections", "csv",     "datetime",
					     "io",	   "itertools",	  "json",    "math",
					     "numpy",	   "os",	  "pathlib", "random",
					     "re",	   "sys",	  "time",    "typing",
					     "warnings" };

	if (!starts_with(line, "import ") && !starts_with(line, "from "))
		return true;

	const char *module = strchr(line, ' ') + 1;
	size_t len = strcspn(module, " .,;\r");

	for (size_t i = 0; i < ARRAY_LEN(usual); i++)
		if (strlen(usual[i]) == len && starts_with(module, usual[i]))
			return true;
	return false;
}

/* A wrong yes costs a snapshot that the agent then declines, and the plain standby with it. */
static bool begins_with_pandas(const struct program *program)
{
	const char *code = program->content.len > 0 ? program->content.data : word(program, 2);
	scoped_heap char *head =
		xasprintf("%.*s", (int)MIN(program->content.len ?: HEAD_BYTES, HEAD_BYTES), code);

	for (char *rest = head, *line; (line = strsep(&rest, "\n"));) {
		if (strstr(line, "import pandas") || strstr(line, "from pandas"))
			return true;
		if (!may_precede_pandas(line))
			break;
	}
	return false;
}

enum standby standby_for(const struct program *program)
{
	if (suits(STANDBY_PYTHON, program))
		return begins_with_pandas(program) ? STANDBY_PANDAS : STANDBY_PYTHON;
	return suits(STANDBY_NODE, program) ? STANDBY_NODE : STANDBY_NONE;
}
