#include "api/templates/origin.h"

struct origin origin_of(struct core *core, const struct heritage *heritage, enum checkpoint_use use)
{
	return (struct origin){
		.core = core,
		.size = *checkpoint_size(heritage->checkpoint),
		.heritage = heritage,
		.checkpoint = heritage->checkpoint,
		.use = heritage->disk_only ? CHECKPOINT_DISK_ONLY : use,
	};
}

static bool is_used_as(const struct origin *origin, enum checkpoint_use use)
{
	return origin->checkpoint && origin->use == use;
}

uint64_t origin_shared_mib(const struct origin *origin)
{
	return is_used_as(origin, CHECKPOINT_SHARING) ? checkpoint_memory_mib(origin->checkpoint)
						      : 0;
}

/*
 * Each VM counts all that it shares, since it may be the last to do so. One that copies it counts
 * that while it starts, as far as the host has that much at all, or it could never be resumed.
 */
static struct ticket *await_room(const struct origin *origin, struct tenant *tenant, int client_fd,
				 struct error *err)
{
	struct admission *admission = origin->core->admission;
	bool copies = is_used_as(origin, CHECKPOINT_ALONE);
	uint64_t extra_mib =
		copies ? checkpoint_memory_mib(origin->checkpoint) : origin_shared_mib(origin);
	struct ticket *ticket =
		admission_enter(admission, tenant, &origin->size, extra_mib, client_fd, err);

	if (!ticket && err->kind == ERROR_INVALID && copies)
		return admission_enter(admission, tenant, &origin->size, 0, client_fd, err);
	return ticket;
}

struct machine *origin_start(const struct origin *origin, struct clone_order *order,
			     struct error *err)
{
	order->size = origin->size;
	order->standby = origin->standby;
	if (origin->stock)
		return stock_item_clone(origin->stock, order, err);

	struct machine *spare = origin->spares ? rack_take(origin->spares) : NULL;

	return spare ? spare
		     : checkpoint_start(origin->checkpoint, stock_base(origin->core->stock),
					origin->use, &origin->size, err);
}

/* Takes `ticket`. */
static bool seat(const struct origin *origin, struct sandbox *sandbox, struct ticket *ticket,
		 int client_fd, struct error *err)
{
	struct clone_order order = { .client_fd = client_fd };
	struct machine *machine = origin_start(origin, &order, err);

	if (!machine) {
		ticket_return(ticket);
		return false;
	}
	if (is_used_as(origin, CHECKPOINT_ALONE))
		ticket_shed(ticket);
	sandbox_info(sandbox)->build_cpu_ms = order.build_cpu_ms;
	sandbox_seat(sandbox, machine, ticket);
	return true;
}

bool origin_seat(const struct origin *origin, struct sandbox *sandbox, int client_fd,
		 struct error *err)
{
	struct ticket *ticket = await_room(origin, sandbox_info(sandbox)->tenant, client_fd, err);

	return ticket && seat(origin, sandbox, ticket, client_fd, err);
}

struct sandbox *origin_enlist(const struct origin *origin, const struct sandbox_info *info,
			      int client_fd, struct error *err)
{
	struct ticket *ticket = await_room(origin, info->tenant, client_fd, err);
	scoped(sandbox) *sandbox = ticket ? sandbox_enlist(origin->core->sandboxes, info) : NULL;

	return sandbox && seat(origin, sandbox, ticket, client_fd, err) ? take(sandbox) : NULL;
}

/* A guest that was saved with its memory has its secrets, as they were then. */
struct waking origin_waking(const struct origin *origin, const struct tenant *tenant)
{
	const struct heritage *heritage = origin->heritage;
	struct waking waking = { .size = origin->size, .env = json_object() };

	if (origin->stock || origin->is_primed)
		return waking;
	waking.is_booting = origin->use == CHECKPOINT_DISK_ONLY;
	waking.is_frozen = !waking.is_booting;
	waking.defaults = heritage->defaults;
	json_object_update_new(waking.env, json_deep_copy(heritage->env));
	if (waking.is_booting)
		heritage_add_secrets(heritage, origin->core, tenant, waking.env);
	return waking;
}
