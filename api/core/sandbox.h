/*
 * The VMs that serve somebody, by id. A sandbox belongs to the thread that made it; others reach it
 * only through the table, which any thread may call.
 */
#pragma once

#include "api/core/admission.h"
#include "api/core/pool.h"

#define SANDBOX_ID_CHARS 16
#define NODE_ID_CHARS 4

enum sandbox_state { SANDBOX_STARTING, SANDBOX_RUNNING, SANDBOX_FINISHING };

struct sandbox_info {
	char id[SANDBOX_ID_CHARS + 1];
	enum sandbox_state state;
	struct vm_size size;
	int64_t created_wall_ms;
	int64_t created_at;
};

/* `admission` and `pool` must outlive it, and it must be empty when freed. */
struct sandboxes *sandboxes_new(struct admission *admission, struct pool *pool);
void sandboxes_free(struct sandboxes *table);

/* Oldest first. The caller frees the array. */
struct sandbox_info *sandboxes_list(struct sandboxes *table, size_t *count);

/* Ends a sandbox's VM. Its owner finds out, and frees it. */
bool sandboxes_cancel(struct sandboxes *table, const char *id, struct error *err);

/* The same for all, and for any that are still being made. */
void sandboxes_cancel_all(struct sandboxes *table);

/* A stream to the agent of a sandbox that is running; ERROR_CONFLICT in another state. */
int sandboxes_connect(struct sandboxes *table, const char *id, struct error *err);

/* Waits for room, as admission_enter() does, and takes a fresh VM, which is still paused. */
struct sandbox *sandbox_new(struct sandboxes *table, const struct vm_size *size, int client_fd,
			    struct error *err);

/* Destroys the VM. */
void sandbox_free(struct sandbox *sandbox);

const char *sandbox_id(const struct sandbox *sandbox);
struct machine *sandbox_machine(const struct sandbox *sandbox);
void sandbox_set_state(struct sandbox *sandbox, enum sandbox_state state);
bool sandbox_is_cancelled(const struct sandbox *sandbox);

const char *sandbox_state_name(enum sandbox_state state);
