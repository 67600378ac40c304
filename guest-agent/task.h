/* A program from its request to the report of its end: what a run and a command have in common. */
#pragma once

#include "guest-agent/operation.h"
#include "guest-agent/streams.h"

struct task {
	struct account account;
	char cwd[PATH_MAX];
	struct streams streams;
	struct process *process;
	char *complaint; /* why the program did not start, or NULL */
	int64_t linger_ms, started_at, ended_at;
	bool got_setup_files;  /* see upload.h */
	bool is_prestarted;    /* a standby has become it */
	int64_t cpu_ms_before; /* what that had used by then */
};

/*
 * Settles its user and folder, and stores the files that come before the host's START. `input` is
 * opened by the start, and must outlive the task.
 */
struct task *task_new(struct operation *op, struct input *input, struct error *err);

/* Kills all that it started. */
void task_free(struct task *task);
DEFINE_SCOPED(task, task_free);

/* A program that is not there is no failure: it ends as it would in a shell. */
bool task_start(struct task *task, struct operation *op, int64_t number, struct error *err);

/*
 * Carries its streams until it has ended, and a little longer for what it left behind, such as a
 * `tee`. Some output may remain for streams_drain(). `feeder` may be NULL.
 */
bool task_carry(struct task *task, struct outlet outlet, struct feeder *feeder, struct error *err);

/* What FRAME_ENDED holds. */
json_t *task_report(const struct task *task);
