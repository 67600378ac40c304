/* One VM, as the daemon sees it: a VMM process, which is not trusted, and its control socket. */
#pragma once

#include <sys/stat.h>

#include "api/core/launcher.h"
#include "api/core/supervisor.h"
#include "api/core/tenant.h"
#include "common/json.h"
#include "common/scope.h"
#include "common/unix.h"

/* What all machines share. */
struct machine_host {
	struct launcher *launcher;
	struct stat vmm_file; /* the one that the first launcher opened */
	struct supervisor *supervisor;
	char *run_dir; /* for their sockets and scratch files */
	struct disk_rates disk_rates;
	char *mark_suffix;   /* of the links there that name lasting VMMs */
	struct depot *depot; /* the files that lasting machines and checkpoints stand on */
	json_t *leftovers;   /* what an earlier daemon left in `run_dir`, until the sweep */
};

/*
 * At start-up, on one thread: open the host, then the template; machine_adopt() and
 * checkpoint_open() each stored description; sweep. The pool may start at any time after the
 * template. `host` starts zeroed, and is closed on failure too.
 */
bool machine_host_open(struct machine_host *host, const char *home,
		       const struct jail_settings *jail, const struct disk_rates *disk_rates,
		       struct error *err);

/* Kills the VMs that nobody has adopted, and removes the files that nobody has claimed. */
void machine_host_sweep(struct machine_host *host);

/* All machines and checkpoints must be freed or left. Returns when the freed machines are gone. */
void machine_host_close(struct machine_host *host);

/*
 * Starts a paused VM by VMM_OP_BOOT or VMM_OP_RESTORE. `fds` stay the caller's; the place of
 * VMM_FD_SCRATCH_TOP is filled in here. Here and below, the VMM's own refusal is ERROR_INVALID.
 */
struct machine *machine_start(const struct machine_host *host, enum vmm_op op,
			      const struct vm_size *size, struct unix_fds fds, struct error *err);

/* Ends the VM, and returns without waiting for that. */
void machine_free(struct machine *machine);
DEFINE_SCOPED(machine, machine_free);

/* Has `gone` called once the VM has ended and its memory is back with the host, freed or not. */
void machine_when_gone(struct machine *machine, void (*gone)(void *context), void *context);

/* After that: the moment at which it ended, or else now. Any thread may call. */
int64_t machine_lived_until(const struct machine *machine);

/* Lets the guest run. The VMM ends it at `last_moment` even if the daemon is stuck. */
bool machine_run(struct machine *machine, int64_t last_moment, struct error *err);

/* Stops the whole VMM, whatever it is up to, until the next of these two calls. */
void machine_suspend(const struct machine *machine);

/* As machine_run(), but then the VMM only stops the vCPUs, until either is called again. */
bool machine_run_then_stop(struct machine *machine, int64_t last_moment, struct error *err);

/*
 * From now on the VM outlives this daemon unless it is freed, and what it stands on is pinned. The
 * first time in a home, that copies the image.
 */
bool machine_make_lasting(struct machine *machine, struct error *err);

/* A new object, by which a later daemon adopts a lasting one. It never changes, and has no key. */
json_t *machine_describe(const struct machine *machine);

/*
 * Takes over a lasting machine, and counts its layers against `tenant`. Its old connections are
 * closed, and its vCPUs may have been stopped: run it. ERROR_NOT_FOUND if it has ended.
 */
struct machine *machine_adopt(struct machine_host *host, struct tenant *tenant,
			      const json_t *description, struct error *err);

/* Frees a lasting machine but not its VM, for a daemon that exits. Its `gone` is called. */
void machine_leave(struct machine *machine);

/*
 * Of one from machine_start() that does not last, into the empty files of `enum vmm_snapshot_fd`.
 */
bool machine_snapshot(struct machine *machine, const struct unix_fds *fds, struct error *err);

bool machine_save_working_set(struct machine *machine, int fd, struct error *err);

/* Any thread may call the rest. */

/* A stream to the guest's agent. If the guest refuses, it just closes. */
int machine_connect(const struct machine *machine, struct error *err);

/* The same, but however many of these there are, they leave room for the first kind. */
int machine_connect_client(const struct machine *machine, struct error *err);

/* Plugs a copy of `wire` (common/guest_net.h) into its NIC. */
bool machine_link(const struct machine *machine, int wire, struct error *err);

/* Either ends the VM, which closes its streams. */
void machine_set_deadline(struct machine *machine, int64_t deadline);
void machine_kill(const struct machine *machine);

/* Its share of a busy CPU, from 1 to 10000; at first 100. Does nothing without a cgroup. */
void machine_set_weight(struct machine *machine, unsigned weight);

/*
 * All the CPU time that its VMM has used, by the host's count. Still right once that has died; but
 * for one that was adopted, then only what was last seen.
 */
int64_t machine_cpu_ms(const struct machine *machine);

struct cpu_reading machine_last_cpu(const struct machine *machine);

/* The host's memory that it shares with no other VM; 0 if /proc does not tell. */
uint64_t machine_own_memory(const struct machine *machine);

/*
 * Neither waits, and neither disturbs the guest. The second takes the answer from the socket that
 * the first returns; ERROR_TIMEOUT if it has not all come yet.
 */
int machine_ask_counters(const struct machine *machine, struct error *err);
bool machine_take_counters(int sock, struct vmm_counters *counters, struct error *err);

/* Whether the VM has ended and, if so, how. Only the first such answer has the true cause. */
bool machine_has_ended(const struct machine *machine, struct wait wait, struct vmm_report *report);
