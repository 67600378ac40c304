/* Turns source code, as people save it, into a command that runs it. */
#pragma once

#include "common/file_entry.h"

struct source {
	struct buf *code;
	const char *language; /* or NULL, to tell from the #! line or the file name */
	const char *filename; /* or NULL, to run as `python3 -c` and the like would */
};

struct program {
	json_t *argv;

	/* What must be in the VM first, unless the path is empty. */
	struct file_entry file;
	struct buf content;
};

/* `program` starts zeroed. Uses up the source's code. Every failure is ERROR_INVALID. */
bool program_from_source(struct program *program, struct source *source, struct error *err);

void program_release(struct program *program);
