/* One VMM, with all that the launcher holds for it until it is dead. */
#pragma once

#include <sys/queue.h>
#include <sys/types.h>

#include "common/buf.h"
#include "common/scope.h"
#include "vmm/launcher/cgroup.h"
#include "vmm/launcher/uids.h"

/* What cells are made from. */
struct prison {
	int program_fd;
	uint64_t features;
	struct uids uids;
	const char *lent_cgroup; /* or NULL */
	bool shares_cgroup;	 /* cells stay in the launcher's, and there is no tree */
	struct cgroup_tree tree;
};

struct cell {
	LIST_ENTRY(cell) entry;
	struct prison *prison;
	pid_t pid;
	int pidfd;
	int lease_fd;  /* or -1 */
	int output_fd; /* or -1 */
	uint64_t uid;  /* 0 unless it is its own */
	struct cgroup cgroup;
	bool is_spared;
};

/* Starts a VMM on `listener`, which stays the caller's; with -1, a trial of the jail. */
struct cell *cell_start(struct prison *prison, const struct vm_size *size, int listener,
			struct error *err);

/* The cell of a VMM that an earlier launcher started. ERROR_NOT_FOUND if that has ended. */
struct cell *cell_find(struct prison *prison, const struct process_name *name, struct error *err);

/* Marks what it holds, so that this stays the VMM's when the launcher is gone. */
bool cell_spare(struct cell *cell, const struct process_name *name, struct error *err);

void cell_kill(const struct cell *cell);

/* Adds what a dead VMM wrote to its standard streams, which is no more than a pipe holds. */
void cell_last_words(const struct cell *cell, struct buf *words);

/* Its VMM must be dead. */
void cell_free(struct cell *cell);
DEFINE_SCOPED(cell, cell_free);
