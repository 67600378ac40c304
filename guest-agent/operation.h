/* The agent's side of agent_protocol.h. */
#pragma once

#include "common/frame.h"
#include "guest-agent/defaults.h"
#include "guest-agent/environment.h"
#include "guest-agent/mirrors.h"
#include "guest-agent/process.h"
#include "guest-agent/system.h"

struct agent {
	struct system system;
	struct environment environment;
	struct defaults defaults;
	struct mirrors mirrors;
	struct processes *processes;
	struct commands *commands;
	struct watchers *watchers;
	struct guest_workspace *workspace;
	struct standby *_Atomic standby; /* or NULL */
};

/* One connection from the host. */
struct operation {
	struct agent *agent;
	int sock;
	struct frame_reader *reader;
	json_t *request;
	struct process *process; /* freed after the answer, which need not wait for that */
	struct buf held;	 /* whole frames, to go in one write with the answer */
};

/* A table of these ends with a zeroed one. */
struct operation_kind {
	const char *name;
	bool (*perform)(struct operation *op, struct error *err);
};

/* Takes `sock`, which does not block, and serves it to its end. */
void operation_serve(struct agent *agent, int sock);

/* A field of the request; false or 0 if there is none. */
bool operation_flag(const struct operation *op, const char *key);
int64_t operation_number(const struct operation *op, const char *key);

/* Each takes its object or array, and sends that as FRAME_ITEMs. */
bool operation_send_item(struct operation *op, json_t *item, struct error *err);
bool operation_send_items(struct operation *op, json_t *items, struct error *err);
