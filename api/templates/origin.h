/*
 * What a VM starts from: a stock template, or else a checkpoint. It only borrows what it points to,
 * and any number of threads may start VMs from one.
 */
#pragma once

#include "api/lasting/heritage.h"
#include "api/templates/stock.h"

struct origin {
	struct core *core;
	struct vm_size size;
	const struct heritage *heritage; /* what the VM inherits, or NULL */

	struct stock_item *stock;
	enum standby standby; /* for a run that could use one */

	struct checkpoint *checkpoint;
	enum checkpoint_use use;
	struct rack *spares; /* of such VMs, or NULL */
	bool is_primed;	     /* its guest is not frozen, and knows its heritage */
};

/* For the VM that `heritage` has saved, at its size. It boots if no memory was saved. */
struct origin origin_of(struct core *core, const struct heritage *heritage,
			enum checkpoint_use use);

/* The host's memory that a VM of it holds, beside its own. */
uint64_t origin_shared_mib(const struct origin *origin);

/* A paused VM, for which the caller has room. */
struct machine *origin_start(const struct origin *origin, struct clone_order *order,
			     struct error *err);

/* Waits for room, as admission_enter() does, and seats `sandbox` in a paused VM. */
bool origin_seat(const struct origin *origin, struct sandbox *sandbox, int client_fd,
		 struct error *err);

/* The same for a new sandbox, which is listed only once there is room. The caller has its turn. */
struct sandbox *origin_enlist(const struct origin *origin, const struct sandbox_info *info,
			      int client_fd, struct error *err);

/* What its guest has to be told before it serves. */
struct waking origin_waking(const struct origin *origin, const struct tenant *tenant);
