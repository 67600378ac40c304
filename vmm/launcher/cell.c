#include "vmm/launcher/cell.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>

#include "vmm/launcher/spawn.h"

/* Enough for a sanitizer's report. */
#define LAST_WORDS_BYTES KiB(16)

static bool furnish(struct cell *cell, struct spawn *spawn, struct error *err)
{
	struct prison *prison = cell->prison;

	if (jail_has(&spawn->plan, JAIL_UID)) {
		cell->lease_fd = uids_lease(&prison->uids, &spawn->plan.uid, err);
		if (cell->lease_fd < 0)
			return false;
	}
	if (jail_has(&spawn->plan, JAIL_CGROUP) &&
	    !cgroup_make(&cell->cgroup, &prison->tree, &spawn->size, err))
		return false;
	spawn->cgroup_fd = cell->cgroup.fd;
	return true;
}

struct cell *cell_start(struct prison *prison, const struct vm_size *size, int listener,
			struct error *err)
{
	int ends[2];

	/* Nobody reads it while the VMM lives, so that cannot flood a log or reach a terminal. */
	if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0) {
		fail_errno(err, "cannot make a pipe");
		return NULL;
	}

	scoped_fd int output_fd = ends[1];
	scoped(cell) *cell = NEW(struct cell);
	struct spawn spawn = {
		.plan.features = prison->features,
		.size = *size,
		.program_fd = prison->program_fd,
		.output_fd = output_fd,
		.listener = listener,
	};

	cell->prison = prison;
	cell->output_fd = ends[0];
	cell->pidfd = cell->lease_fd = cell->cgroup.fd = -1;
	if (furnish(cell, &spawn, err))
		cell->pidfd = spawn_vmm(&spawn, &cell->pid, err);
	return cell->pidfd < 0 ? NULL : take(cell);
}

void cell_kill(const struct cell *cell)
{
	syscall(SYS_pidfd_send_signal, cell->pidfd, SIGKILL, NULL, 0);
}

void cell_last_words(const struct cell *cell, struct buf *words)
{
	char bytes[LAST_WORDS_BYTES];
	ssize_t got = read(cell->output_fd, bytes, sizeof(bytes));

	if (got > 0)
		buf_add(words, bytes, (size_t)got);
}

void cell_free(struct cell *cell)
{
	cgroup_remove(&cell->cgroup, &cell->prison->tree);
	close_fd(&cell->lease_fd);
	close_fd(&cell->output_fd);
	close_fd(&cell->pidfd);
	free(cell);
}
