/* The one VM of this process, from its blueprint to its end. */
#pragma once

#include "api/firecracker/journal.h"
#include "api/firecracker/vmm.h"

/* Bits, so that a call can name all the states that it is for. */
enum instance_state { NOT_STARTED = 1, RUNNING = 2, PAUSED = 4, CLOSED = 8 };

#define STARTED (RUNNING | PAUSED)

struct instance {
	/* Held for the whole of each request, so they come one at a time, as in Firecracker. */
	pthread_mutex_t lock;
	int cancel[2]; /* a socket pair that hangs up when the process is to end */

	enum instance_state state;
	struct blueprint *blueprint;
	struct journal journal;
	int serial_fd; /* or -1 for standard output */

	/* Once it has started. */
	struct vmm *vmm;
	struct switchboard *switchboard; /* if it has a vsock */
	struct console *console;
};

/* `id` must outlive it. */
bool instance_open(struct instance *instance, const char *id, struct error *err);

/* Cuts short every wait for the VMM, now and later. It needs no lock. */
void instance_cancel(const struct instance *instance);

/* Does that, takes the lock, and ends the VM. */
void instance_close(struct instance *instance);

/* The caller of the rest holds the lock, and has checked the state. A failure changes nothing. */

bool instance_boot(struct instance *instance, struct error *err);

/* Loads a VM from what VMM_OP_DUMP wrote. Takes `*blueprint` if it succeeds. */
bool instance_load(struct instance *instance, struct blueprint **blueprint, int state_fd,
		   int memory_fd, bool runs, struct error *err);

bool instance_pause(struct instance *instance, struct error *err);
bool instance_resume(struct instance *instance, struct error *err);
bool instance_ctrl_alt_del(struct instance *instance, struct error *err);

/* Does nothing unless the VM has started and metrics were asked for. */
bool instance_flush_metrics(struct instance *instance, struct error *err);
