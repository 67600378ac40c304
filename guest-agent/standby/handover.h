/*
 * The part of a standby that is the same for every interpreter: it waits, and turns the process
 * into the task's. Loading it takes LD_PRELOAD out of the environment and makes the user GUEST_UID.
 *
 * This code lives in somebody else's program, under the image's libc. So it uses nothing from
 * common/, and no call that Debian 12's libc lacks. Its one way to fail is to exit.
 */
#pragma once

#include "guest-agent/standby/protocol.h"

#define INTERPOSED __attribute__((visibility("default")))

/* All of it lasts as long as the process. */
struct handover {
	int argc;
	char **argv;
	char **new_variables; /* the end of `environ` */
	bool has_input;	      /* other than /dev/null */
};

/* Exits. Before the wait, the agent then reports `why`; after it, the agent starts afresh. */
_Noreturn void handover_give_up(const char *why);

static inline void handover_require(bool holds, const char *otherwise)
{
	if (!holds)
		handover_give_up(otherwise);
}

/* Sleeps until there is a task, and takes on its input, environment and command line. */
struct handover handover_await(void);

/* Tells the agent that this process is the task. Call it before anything that could be noticed. */
void handover_accept(void);

/* The path of `name`, which lies beside this library. The caller frees it. */
char *handover_path_of(const char *name);
