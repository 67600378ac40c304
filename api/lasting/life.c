#include "api/lasting/life.h"

#include "api/lasting/guest.h"
#include "common/names.h"

static bool has_vm(const struct lasting *lasting, struct error *err)
{
	enum sandbox_state state = lasting->info->state;

	return state == SANDBOX_RUNNING || state == SANDBOX_STOPPED ||
	       sandbox_fail_in_state(lasting->info, err);
}

static bool begin_running(struct lasting *lasting, int64_t deadline, unsigned commit,
			  struct error *err)
{
	struct sandbox_info *info = lasting->info;

	json_decref(take(info->why_stopped));
	lasting->overtime_ms = 0;
	info->state = SANDBOX_RUNNING;
	sandbox_info_set_deadline(info, deadline);
	return guest_keep_deadline(lasting, err) && lasting_store(lasting, commit, err);
}

/* Takes `names`' values as they are now. The caller frees the object. */
static json_t *environment(const struct core *core, const struct tenant *tenant, json_t *env,
			   json_t *names, struct error *err)
{
	struct run_spec spec = { .env = env ? json_copy(env) : json_object(),
				 .secrets = json_incref(names) };
	json_t *all =
		run_spec_resolve_secrets(&spec, core->db, tenant, err) ? take(spec.env) : NULL;

	run_spec_release(&spec);
	return all;
}

/* The later of two that have the same name wins. */
static bool inherit(struct heritage *heritage, const struct life_order *order, struct error *err)
{
	scoped_json *secrets = heritage->secrets;
	scoped_json *added = json_deep_copy(order->secrets);

	heritage->secrets = json_array();
	for (size_t i = 0; i < json_array_size(secrets); i++)
		if (!json_object_get(order->env, json_string_value(json_array_get(secrets, i))))
			json_array_append(heritage->secrets, json_array_get(secrets, i));
	json_array_extend(heritage->secrets, added);
	if (!heritage->env)
		heritage->env = json_object();
	json_object_update_new(heritage->env, json_deep_copy(order->env));
	for (size_t i = 0; i < json_array_size(added); i++)
		json_object_del(heritage->env, json_string_value(json_array_get(added, i)));
	return heritage_check_size(heritage, err);
}

/* All that can be refused without a VM. Returns the variables that are new to the guest. */
static json_t *prepare(struct core *core, const struct life_order *order, struct sandbox_info *info,
		       struct heritage *heritage, struct error *err)
{
	if (!tenant_may_run(info->tenant, &info->size, &info->terms.timeout_ms, err) ||
	    !network_check(core->network, info->terms.network, err))
		return NULL;

	scoped_json *env = environment(core, info->tenant, order->env, order->secrets, err);

	if (!env || !inherit(heritage, order, err) ||
	    !census_admit(core, info->tenant, &info->size, census_weigh(heritage, &info->terms),
			  err))
		return NULL;
	if (!*info->workspace.name)
		return take(env);
	if (heritage->mount) {
		fail_as(err, ERROR_INVALID, "the snapshot has a workspace mounted already");
		return NULL;
	}
	heritage->mount = mount_open(core->workspaces, info->tenant, &info->workspace, false, err);
	return heritage->mount ? take(env) : NULL;
}

/* The tenant's budget, or the tenant, may have gone during the wait for room. */
static bool bring_to_life(struct lasting *lasting, const struct caller *caller,
			  const struct waking *waking, struct error *err)
{
	struct sandbox_info *info = lasting->info;

	if (!tenant_may_run(info->tenant, &info->size, &info->terms.timeout_ms, err) ||
	    !machine_make_lasting(sandbox_machine(lasting->sandbox), err))
		return false;
	lasting->meter = ledger_open_meter(lasting->core->ledger, caller, lasting->sandbox, err);
	if (!lasting->meter || !guest_wake(lasting, waking, err))
		return false;
	lasting->running_since_wall_ms = wall_ms();
	return begin_running(lasting, now_ms() + info->terms.timeout_ms, DB_QUICK, err);
}

static void tell_id(struct lasting *lasting, json_t *guest_env)
{
	if (!json_object_get(lasting->heritage.env, ID_VARIABLE))
		return;
	json_object_set_new(lasting->heritage.env, ID_VARIABLE, json_string(lasting->info->id));
	json_object_set_new(guest_env, ID_VARIABLE, json_string(lasting->info->id));
}

struct lasting *life_create(const struct origin *origin, const struct life_order *order,
			    struct error *err)
{
	scoped_heritage heritage = heritage_copy(origin->heritage);
	struct sandbox_info info = order->info;

	info.tenant = order->caller->tenant;
	info.size = origin->size;
	info.is_lasting = true;

	scoped_json *env = prepare(origin->core, order, &info, &heritage, err);
	struct sandbox *sandbox = env ? origin_enlist(origin, &info, order->client_fd, err) : NULL;

	if (!sandbox)
		return NULL;

	struct lasting *lasting = lasting_new(origin->core, sandbox, &heritage);
	scoped_waking waking = origin_waking(origin, info.tenant);

	lasting->shared_mib = origin_shared_mib(origin);
	waking.hostname = lasting->info->id;
	json_object_update(waking.env, env);
	tell_id(lasting, waking.env);
	if (bring_to_life(lasting, order->caller, &waking, err))
		return lasting;
	lasting_discard(lasting);
	return NULL;
}

int64_t life_time_left(const struct lasting *lasting)
{
	return lasting->running_since_wall_ms +
	       SECONDS(lasting->info->tenant->quota[QUOTA_RUN_TIME_S]) - wall_ms();
}

static bool may_run_for(const struct lasting *lasting, int64_t timeout_ms, struct error *err)
{
	uint32_t quota = lasting->info->tenant->quota[QUOTA_RUN_TIME_S];

	return (lasting->info->state == SANDBOX_RUNNING ||
		sandbox_fail_in_state(lasting->info, err)) &&
	       (timeout_ms <= life_time_left(lasting) ||
		fail_as(err, ERROR_QUOTA,
			"without a pause, a sandbox may run for the quota \"run_time_s\", which is "
			"%u",
			quota));
}

bool life_update(struct lasting *lasting, const struct sandbox_terms *terms, struct error *err)
{
	struct sandbox_info *info = lasting->info;
	uint64_t weight = census_weigh(&lasting->heritage, terms);
	bool is_rewired = terms->network != info->terms.network &&
			  !json_equal(terms->network, info->terms.network);

	if ((terms->timeout_ms && !may_run_for(lasting, terms->timeout_ms, err)) ||
	    (is_rewired && !network_check(lasting->core->network, terms->network, err)) ||
	    (weight > info->weight &&
	     !census_admit(lasting->core, info->tenant, &info->size, weight - info->weight, err)))
		return false;

	scoped_info before = *info;

	info->terms = *terms;
	info->terms.timeout_ms = before.terms.timeout_ms;
	info->weight = weight;
	*info = sandbox_info_copy(info);
	if (terms->timeout_ms)
		sandbox_info_set_deadline(info, now_ms() + terms->timeout_ms);
	if ((is_rewired && !guest_connect_network(lasting, err)) ||
	    !lasting_store(lasting, DB_DURABLE, err)) {
		struct error ignored;

		sandbox_info_release(info);
		*info = sandbox_info_copy(&before);
		if (is_rewired)
			guest_connect_network(lasting, &ignored);
		return false;
	}
	if (info->state == SANDBOX_RUNNING)
		guest_insist_on_deadline(lasting);
	return true;
}

bool life_commit(struct lasting *lasting, struct error *err)
{
	enum sandbox_state was = lasting->info->state;

	if (!lasting->info->workspace.write)
		return fail_as(err, ERROR_CONFLICT, "%s has no workspace that it may write",
			       lasting->info->id);
	if (!has_vm(lasting, err))
		return false;

	bool committed = guest_settle(lasting, SANDBOX_SAVING, false, err);

	guest_go_on(lasting, was);
	return committed;
}

static struct checkpoint *save(struct lasting *lasting, enum sandbox_state meanwhile,
			       enum checkpoint_life life, struct error *err)
{
	if (!guest_settle(lasting, meanwhile, life == CHECKPOINT_KEPT_DISK, err))
		return NULL;
	return checkpoint_take(sandbox_machine(lasting->sandbox), lasting->info->tenant, life, err);
}

bool life_pause(struct lasting *lasting, bool with_memory, struct error *err)
{
	struct heritage *heritage = &lasting->heritage;
	enum sandbox_state was = lasting->info->state;

	if (!has_vm(lasting, err))
		return false;
	heritage->checkpoint = save(lasting, SANDBOX_PAUSING,
				    with_memory ? CHECKPOINT_KEPT : CHECKPOINT_KEPT_DISK, err);
	heritage->disk_only = !with_memory;

	scoped_json *why_stopped = take(lasting->info->why_stopped);

	if (heritage->checkpoint && lasting_store(lasting, DB_DURABLE | DB_ESSENTIAL, err)) {
		lasting->info->state = SANDBOX_PAUSED;
		lasting_unseat(lasting);
		return true;
	}
	if (heritage->checkpoint)
		checkpoint_free(take(heritage->checkpoint));
	lasting->info->why_stopped = take(why_stopped);
	guest_go_on(lasting, was);
	return false;
}

const char *life_why_not_paused(const struct error *err)
{
	return err->kind == ERROR_GUEST || err->kind == ERROR_DAMAGED ? "it did not come to rest"
								      : err->message;
}

static bool start_again(struct lasting *lasting, bool with_memory, int client_fd, struct error *err)
{
	struct origin origin = origin_of(lasting->core, &lasting->heritage,
					 with_memory ? CHECKPOINT_ALONE : CHECKPOINT_DISK_ONLY);

	if (!origin_seat(&origin, lasting->sandbox, client_fd, err))
		return err->kind == ERROR_CONFLICT &&
		       fail_as(err, ERROR_CONFLICT,
			       "%s; resume it with \"memory\":false to get at its files",
			       err->message);
	if (!machine_make_lasting(sandbox_machine(lasting->sandbox), err))
		return false;
	lasting->meter = ledger_resume_meter(lasting->core->ledger, lasting->sandbox);

	scoped_waking waking = origin_waking(&origin, lasting->info->tenant);

	waking.hostname = waking.is_booting ? lasting->info->id : NULL;
	return guest_wake(lasting, &waking, err);
}

/* The checkpoint goes only once the new VM has answered and is stored. */
bool life_resume(struct lasting *lasting, int64_t timeout_ms, bool with_memory, int client_fd,
		 struct error *err)
{
	struct sandbox_info *info = lasting->info;
	enum sandbox_state was = info->state;
	bool keeps_deadline = timeout_ms < 0;

	if (was != SANDBOX_PAUSED && (was != SANDBOX_STOPPED || !with_memory))
		return sandbox_fail_in_state(info, err);
	if (timeout_ms <= 0)
		timeout_ms =
			MIN(info->terms.timeout_ms, SECONDS(info->tenant->quota[QUOTA_RUN_TIME_S]));
	if (!tenant_may_run(info->tenant, &info->size, &timeout_ms, err))
		return false;
	sandbox_set_state(lasting->sandbox, SANDBOX_RESUMING);

	bool is_awake = was == SANDBOX_PAUSED ? start_again(lasting, with_memory, client_fd, err)
					      : guest_rouse(lasting, err);
	scoped(checkpoint) *checkpoint = take(lasting->heritage.checkpoint);

	if (is_awake) {
		lasting->resumes_at_start = false;
		lasting->time_owed_ms = 0;
		if (!keeps_deadline)
			lasting->running_since_wall_ms = wall_ms();
		if (begin_running(lasting, keeps_deadline ? info->deadline : now_ms() + timeout_ms,
				  DB_DURABLE, err))
			return true;
	}
	lasting->heritage.checkpoint = take(checkpoint);
	info->state = was;
	if (was == SANDBOX_PAUSED)
		lasting_unseat(lasting);
	else
		guest_go_on(lasting, was);
	return false;
}

/* Gives `heritage` a checkpoint of a sandbox that goes on running. */
static bool bequeath(struct lasting *lasting, enum checkpoint_life life, struct heritage *heritage,
		     struct error *err)
{
	enum sandbox_state was = lasting->info->state;

	heritage->checkpoint = save(lasting, SANDBOX_SAVING, life, err);
	heritage->disk_only = life == CHECKPOINT_KEPT_DISK;
	guest_go_on(lasting, was);

	/* Its mount is as the save has committed it. */
	if (heritage->mount) {
		mount_free(heritage->mount);
		heritage->mount = mount_copy(lasting->heritage.mount);
	}
	return heritage->checkpoint != NULL;
}

json_t *life_keep(struct lasting *lasting, enum album_kind kind, const char *name, bool with_memory,
		  struct heritage *heritage, struct error *err)
{
	const struct sandbox_info *info = lasting->info;
	struct core *core = lasting->core;

	if (!name_check(name, err) || !has_vm(lasting, err) ||
	    !census_admit(core, info->tenant, &info->size, census_weigh(heritage, NULL), err))
		return NULL;

	scoped(album_entry) *entry = album_reserve(core->album, info->tenant, kind, name, err);

	if (entry &&
	    bequeath(lasting, with_memory ? CHECKPOINT_KEPT : CHECKPOINT_KEPT_DISK, heritage,
		     err) &&
	    album_store(entry, heritage, json_pack("{ss}", "sandbox", info->id), err))
		return album_entry_tell(entry);
	return NULL;
}

/* Until the children have their own room, the parent's memory needs some. */
bool life_fork(struct lasting *lasting, struct brood *brood, struct error *err)
{
	struct admission *admission = lasting->core->admission;
	struct tenant *tenant = lasting->info->tenant;
	uint64_t most = lasting->info->size.memory_mib;

	if (!has_vm(lasting, err) || !admission_hold(admission, tenant, most, err))
		return false;
	brood->heritage = heritage_copy(&lasting->heritage);

	bool saved = bequeath(lasting, CHECKPOINT_FLEETING, &brood->heritage, err);

	brood->admission = admission;
	brood->tenant = tenant;
	brood->held_mib = saved ? MIN(checkpoint_memory_mib(brood->heritage.checkpoint), most) : 0;
	admission_let_go(admission, tenant, most - brood->held_mib);
	return saved;
}

/* Once there is no room for one, the others do not each wait for it again. */
json_t *brood_hatch(const struct brood *brood, struct core *core, const struct life_order *order,
		    uint32_t count,
		    json_t *(*describe)(const struct sandbox_info *child, const struct error *err))
{
	struct origin origin = origin_of(core, &brood->heritage, CHECKPOINT_SHARING);
	json_t *forks = json_array();
	struct error err = { 0 };

	while (count-- > 0) {
		bool is_hopeless = err.kind == ERROR_BUSY || err.kind == ERROR_CANCELLED;
		scoped(lasting) *child = is_hopeless ? NULL : life_create(&origin, order, &err);

		json_array_append_new(forks, describe(child ? child->info : NULL, &err));
	}
	return forks;
}

void brood_release(struct brood *brood)
{
	heritage_release(&brood->heritage);
	if (brood->held_mib > 0)
		admission_let_go(brood->admission, brood->tenant, brood->held_mib);
}

bool life_kill(struct lasting *lasting, bool discard, struct run_result *result, struct error *err)
{
	enum sandbox_state was = lasting->info->state;

	if (!discard && guest_may_have_writes(lasting) &&
	    !guest_settle(lasting, SANDBOX_FINISHING, false, err)) {
		guest_go_on(lasting, was);
		return false;
	}
	if (discard && guest_may_have_writes(lasting))
		mount_forget_commit(lasting->heritage.mount);
	return lasting_end(lasting, result, err);
}
