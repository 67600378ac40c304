/*
 * Keeps the VMs within what the host has, and each tenant's within its quotas. A VM counts at its
 * full size, since its guest may use all of that. What does not fit waits: a tenant's own runs in
 * order, and tenants in fair turns. Any thread may call.
 */
#pragma once

#include "api/core/tenant.h"
#include "common/io.h"

struct capacity {
	uint64_t vms;
	uint64_t memory_mib;
	uint64_t queue;
};

struct admission *admission_new(const struct capacity *limit, int64_t queue_timeout_ms);

/* Every ticket must be back. */
void admission_free(struct admission *admission);

/*
 * Room for one VM, and `extra_mib` more of the host's memory. ERROR_BUSY if the queue is full or
 * the wait too long, ERROR_CANCELLED if the peer of `client_fd` hangs up, or as
 * admission_is_open() fails.
 */
struct ticket *admission_enter(struct admission *admission, struct tenant *tenant,
			       const struct vm_size *size, uint64_t extra_mib, int client_fd,
			       struct error *err);

/* For a VM that is there already, whether or not there is room. */
struct ticket *admission_seize(struct admission *admission, struct tenant *tenant,
			       const struct vm_size *size, uint64_t extra_mib);

/* Gives back that extra. */
void ticket_shed(struct ticket *ticket);
void ticket_return(struct ticket *ticket);

/*
 * Sets memory aside that is no VM's, or fails at once with ERROR_BUSY. A tenant may have as much of
 * that as its quota allows its VMs.
 */
bool admission_hold(struct admission *admission, struct tenant *tenant, uint64_t mib,
		    struct error *err);
void admission_let_go(struct admission *admission, struct tenant *tenant, uint64_t mib);

/* After a quota has changed. */
void admission_reconsider(struct admission *admission);

/* Lets nobody else join. With `turn_away`, those who are waiting fail too. */
void admission_close(struct admission *admission, bool turn_away);

/* While it is draining nobody may join either, but that can be taken back. */
void admission_set_draining(struct admission *admission, bool draining);

/* ERROR_UNAVAILABLE once it is closed, and else ERROR_DRAINING while it is that. */
bool admission_is_open(struct admission *admission, struct error *err);

struct capacity admission_used(struct admission *admission);
