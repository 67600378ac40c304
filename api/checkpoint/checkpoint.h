/*
 * A saved VM: what its memory and disk hold beyond its stock snapshot (docs/snapshots.md). It never
 * changes, and any number of machines can start from it. Any thread may call.
 *
 *	pause		take KEPT, describe, store that, machine_free()
 *	resume		start ALONE, machine_make_lasting(), store that in its place, free
 *	fork		take FLEETING, machine_run(), start SHARING for each child, free
 *	snapshot	take KEPT, machine_run(), describe, store that; later, start SHARING
 *	start-up	open each stored description, before machine_host_sweep()
 *	exit		leave each whose description is stored
 */
#pragma once

#include "api/core/template.h"

enum checkpoint_life {
	CHECKPOINT_FLEETING, /* its memory stays in the host's, and nothing is synced */
	CHECKPOINT_CACHED,   /* the same, and a small one is taken even if its tenant has no room */
	CHECKPOINT_KEPT,     /* all of it is sealed, and survives the host's death */
	CHECKPOINT_KEPT_DISK, /* the same without memory, so it starts only as CHECKPOINT_DISK_ONLY
			       */
};

enum checkpoint_use {
	CHECKPOINT_ALONE,     /* the machine copies the memory, and holds only its own RAM */
	CHECKPOINT_SHARING,   /* all such machines map one copy, checkpoint_memory_mib() large */
	CHECKPOINT_DISK_ONLY, /* boots today's kernel and agent; run it, then agent_await() */
};

/*
 * Stops a machine's vCPUs until its next machine_run(), and saves it; its connections and its
 * deadlines stand. What is stored counts against `tenant`. After a failure, such as ERROR_QUOTA or
 * ERROR_FULL, no file is left and the machine can go on. One at a time for each machine.
 */
struct checkpoint *checkpoint_take(struct machine *machine, struct tenant *tenant,
				   enum checkpoint_life life, struct error *err);

/* A new object, by which a later daemon opens a kept one. It names files, and holds no key. */
json_t *checkpoint_describe(const struct checkpoint *checkpoint);

/*
 * Claims its files and counts them against `tenant`, whatever the quota. It reads none, so a
 * missing or damaged one shows only at a start. A description that makes no sense is ERROR_DAMAGED.
 */
struct checkpoint *checkpoint_open(const struct machine_host *host, struct tenant *tenant,
				   const json_t *description, struct error *err);

/*
 * A paused machine, which may outlive the checkpoint. ERROR_CONFLICT means just one thing: this
 * host's CPU, KVM or VMM cannot resume it, or it has no memory. It is still whole then, and
 * CHECKPOINT_DISK_ONLY works. `size` is its own, except that one that boots may have other vCPUs
 * and memory, and a larger disk.
 */
struct machine *checkpoint_start(struct checkpoint *checkpoint, const struct template *template,
				 enum checkpoint_use use, const struct vm_size *size,
				 struct error *err);

/*
 * Takes `fd`, from VMM_OP_WORKING_SET, for later starts. Nobody else may be using the checkpoint.
 */
void checkpoint_set_working_set(struct checkpoint *checkpoint, int fd);

const struct vm_size *checkpoint_size(const struct checkpoint *checkpoint);

/*
 * The host's memory that it takes, once: all the life of a fleeting one, during a start, and while
 * any machine shares it. At most the VM's RAM, plus 1/256 of that and 8 MiB.
 */
uint64_t checkpoint_memory_mib(const struct checkpoint *checkpoint);

/* Of the files that count against the tenant, though other checkpoints may share some. */
uint64_t checkpoint_stored_bytes(const struct checkpoint *checkpoint);

/* Removes the files that nothing else stands on, so its stored description must be gone by now. */
void checkpoint_free(struct checkpoint *checkpoint);
DEFINE_SCOPED(checkpoint, checkpoint_free);

/* Frees it, but leaves its files for the next daemon. */
void checkpoint_leave(struct checkpoint *checkpoint);
