#include "api/core/standby.h"

#include <string.h>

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

static bool begins_with_pandas(const struct program *program)
{
	const char *code = program->content.len > 0 ? program->content.data : word(program, 2);
	size_t len = MIN(program->content.len ?: strlen(code), HEAD_BYTES);

	return memmem(code, len, "import pandas", strlen("import pandas")) ||
	       memmem(code, len, "from pandas", strlen("from pandas"));
}

enum standby standby_for(const struct program *program)
{
	if (suits(STANDBY_PYTHON, program))
		return begins_with_pandas(program) ? STANDBY_PANDAS : STANDBY_PYTHON;
	return suits(STANDBY_NODE, program) ? STANDBY_NODE : STANDBY_NONE;
}
