/* The things that can be timed. Each reads its own fields of the job. */
#pragma once

#include "common/io.h"
#include "common/json.h"

#define PATIENCE WAIT_FOR(MINUTES(5))
#define ANSWER_BYTES_MAX MiB(16)

/* One try at a job. */
struct trial {
	json_t *job; /* its own copy */
	size_t number;
	pid_t pid; /* of the process that it started, or 0 */
	struct buf answer;
	void *own; /* the contender's */
};

/* Only `run` is needed. */
struct contender {
	const char *kind;

	/* Before the clock starts. */
	bool (*prepare)(struct trial *trial, struct error *err);

	/* From the request to the last byte of the answer. */
	bool (*run)(struct trial *trial, struct error *err);

	/* Checks what `run` did not, and begins the teardown without waiting for it. */
	bool (*finish)(struct trial *trial, struct error *err);

	/*
	 * Returns once nothing that it started runs. It follows `prepare`, whatever has failed.
	 * Without it the teardown is the daemon's, and is over when that is at rest.
	 */
	void (*reap)(struct trial *trial);
};

/*
 * "process": runs "argv" with "env", in the folder "root" if there is one. It prints "stdout". With
 * "fixed_addresses" its layout is not randomized.
 */
extern const struct contender plain_process;

/*
 * "request": sends "method", "path" and any "body" to the job's "daemon". The answer has all the
 * members of "expected".
 */
extern const struct contender api_request;

/* The next two take a VM through the steps (steps.h) of "before", off the clock, and of "steps". */

/* "own vm": boots Mayfly's VMM, in its jail, as a daemon with this "home" would. */
extern const struct contender own_vm;

/*
 * "peer vm": starts "argv" in "folder" with the trial's number appended. It makes that if need be,
 * and copies the disk "scratch" into it under that name. With "vhost" the guest is on AF_VSOCK, and
 * its address takes the place of "{cid}" in "argv". Else the VMM has Firecracker's sockets, "api"
 * and "vsock".
 */
extern const struct contender peer_vm;
