/* A run's reply as events, one JSON object a line. */
#pragma once

#include "api/core/run.h"

/* Zeroed at first. */
struct run_lines {
	bool begun, ended;
	struct unfinished {
		size_t len;
		char bytes[3];
	} unfinished[2]; /* the start of a character, of stdout and of stderr */
};

/* Waits for the run's next event and adds its lines, if any, to `out`. The exit sets `ended`. */
void run_lines_next(struct run_lines *lines, struct run *run, struct buf *out);
