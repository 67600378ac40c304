/* Carries a process's standard streams to and from the host, until it is over. */
#pragma once

#include "common/frame.h"
#include "guest-agent/process.h"

struct streams {
	int sock;
	struct frame_reader *reader; /* of `sock` */
	int pipe[3];		     /* our ends; -1 once closed, or if there is none */
};

#define scoped_streams __attribute__((cleanup(streams_close))) struct streams

/* Makes the pipe for standard stream `index`, and returns the process's end. */
int streams_add_pipe(struct streams *streams, int index, struct error *err);
void streams_close(struct streams *streams);

struct streams_outcome {
	bool timed_out;
	int64_t ended_at;
};

/*
 * Returns once the process has ended, all that it started is killed, and their output is sent. It
 * is killed at `deadline`.
 */
bool streams_carry(struct streams *streams, const struct process *process, int64_t deadline,
		   struct streams_outcome *outcome, struct error *err);
