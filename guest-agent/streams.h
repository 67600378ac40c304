/* A program's standard streams: three pipes, or one terminal. */
#pragma once

#include "guest-agent/account.h"
#include "guest-agent/input.h"

/* Our ends. Each is -1 once closed, or if there is none. */
struct streams {
	struct input *input; /* its owner's, who closes it */
	int output[2];
};

/*
 * Where output goes, as FRAME_STDOUT or FRAME_STDERR. `put` may block, and the program then waits.
 */
struct outlet {
	bool (*put)(void *context, enum frame_type type, const char *data, size_t len,
		    struct error *err);
	void *context;
};

/* Each returns the program's end, which belongs to `owner`. `index` is 0, 1 or 2. */
int streams_add_pipe(struct streams *streams, int index, const struct account *owner,
		     struct error *err);
int streams_add_terminal(struct streams *streams, const json_t *size, const struct account *owner,
			 struct error *err);

void streams_close(struct streams *streams);

/*
 * Carries output, and the input of `feeder` unless that is NULL, until `end_fd` is readable. With
 * an `end_fd` of -1, until all output is closed or `deadline` has come.
 */
bool streams_carry(struct streams *streams, struct outlet outlet, struct feeder *feeder, int end_fd,
		   int64_t deadline, struct error *err);

/* Carries the output that has been written by now. */
bool streams_drain(struct streams *streams, struct outlet outlet, struct error *err);
