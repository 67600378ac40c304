/*
 * Keeps the VMs within what the host has. Each counts at its full size, since its guest may use all
 * of that. What does not fit waits, in order of arrival. Any thread may call.
 */
#pragma once

#include "common/io.h"
#include "common/vmm_protocol.h"

struct capacity {
	uint64_t vms;
	uint64_t memory_mib;
	uint64_t queue;
};

struct admission *admission_new(const struct capacity *limit, int64_t queue_timeout_ms);

/* Every ticket must be back. */
void admission_free(struct admission *admission);

/*
 * Room for one VM. ERROR_BUSY if the queue is full or the wait too long, ERROR_UNAVAILABLE once
 * closed, ERROR_CANCELLED if the peer of `client_fd` hangs up.
 */
struct ticket *admission_enter(struct admission *admission, const struct vm_size *size,
			       int client_fd, struct error *err);
void ticket_return(struct ticket *ticket);

/* Lets nobody else join. With `turn_away`, those who are waiting fail too. */
void admission_close(struct admission *admission, bool turn_away);

struct capacity admission_used(struct admission *admission);
