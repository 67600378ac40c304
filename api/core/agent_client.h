/* Requests to a guest's agent (agent_protocol.h). Nothing that comes back is trusted. */
#pragma once

#include "api/core/machine.h"
#include "common/frame.h"

/* A request with its "version" and "op", for the caller to add to. */
json_t *agent_request(const char *op);

/* Adds what a fresh clone lacks: entropy of its own, the time, and the size of its disk. */
void agent_request_refresh(json_t *request, const struct vm_size *size);

/* An object of strings, or NULL, as the array that "env" takes. */
json_t *agent_variables(const json_t *env);

/* A "run". It takes `argv`. `env` is an object, and goes on top of the usual variables. */
json_t *agent_request_run(int64_t process, json_t *argv, const json_t *env, int64_t timeout_ms);

/* Fails with the agent's own words if this FRAME_DONE has an error. */
bool agent_check_done(const struct frame *done, struct error *err);

/* Sends `request` on `sock`, from machine_connect(), and waits for it to be done. */
bool agent_call(int sock, const json_t *request, struct wait wait, struct error *err);

/* The same on a connection of its own. Takes `request`. */
bool agent_ask(const struct machine *machine, json_t *request, struct wait wait, struct error *err);

json_t *agent_script_argv(const char *script);

/* Runs a program of our own, drops its output, and waits until the agent has tidied up. */
bool agent_run(const struct machine *machine, const struct vm_size *size, json_t *argv,
	       struct wait wait, struct error *err);

/* Returns once it waits for code. ERROR_GUEST if the agent says that it did not start. */
bool agent_start_standby(const struct machine *machine, const struct vm_size *size,
			 const char *kind, struct wait wait, struct error *err);

/* A script as a command, so that what it leaves running goes on. It must exit with 0. */
bool agent_start_script(const struct machine *machine, const char *script, struct wait wait,
			struct error *err);

/*
 * Takes a trial clone through getting a network, on a wire that leads nowhere, so that the pages
 * for that are in its working set.
 */
bool agent_rehearse_network(const struct machine *machine, struct wait wait, struct error *err);

/* Waits for a booting guest's first answer. */
bool agent_await(const struct machine *machine, struct wait wait, struct error *err);

#define BOOT_TIMEOUT MINUTES(5)
#define TRIM_TIMEOUT MINUTES(5)

/* Stops its programs and writes its disk out. With `trim`, the disk also drops its free blocks. */
bool agent_freeze(const struct machine *machine, bool trim, struct wait wait, struct error *err);

/* What a guest has to be told before it serves. */
struct waking {
	struct vm_size size;
	bool is_booting;	/* its agent has yet to answer */
	bool is_frozen;		/* its programs may be */
	const char *hostname;	/* if it is to become another machine than it was saved as */
	json_t *env;		/* an object to add to its variables; its own */
	const json_t *defaults; /* "user" and "cwd", or NULL */
};

#define scoped_waking __attribute__((cleanup(waking_release))) struct waking

void waking_release(struct waking *waking);

/* The time that a guest may take over it. */
struct wait waking_wait(const struct waking *waking);

/* A request that tells all of that. Its programs go on once they have the time and new entropy. */
json_t *waking_request(const struct waking *waking);

/* Takes such a request, for a machine that runs. */
bool agent_wake(const struct machine *machine, const struct waking *waking, json_t *request,
		struct wait wait, struct error *err);
