#include "api/lasting/guest.h"

#include "api/core/agent_client.h"
#include "common/log.h"

#define RETRY_TIMEOUT SECONDS(10)
#define RETRY_MS 100

/* What the host's own limits caused keeps its kind. The rest is the guest's doing. */
static bool blame_guest(const struct lasting *lasting, const char *what, struct error *err)
{
	static const uint64_t ours = BIT(ERROR_QUOTA) | BIT(ERROR_FULL) | BIT(ERROR_DAMAGED);

	return fail_as(err, ours & BIT(err->kind) ? err->kind : ERROR_GUEST, "%s %s: %s",
		       lasting->info->id, what, err->message);
}

void guest_note_failure(struct lasting *lasting, const struct error *err)
{
	const char *why = err->message;

	if (err->kind == ERROR_GUEST)
		why = "its guest failed; a pause, resume or commit that fails too will tell how";
	else if (err->kind == ERROR_DAMAGED)
		why = "its stored data is damaged";
	json_decref(lasting->info->why_stopped);
	lasting->info->why_stopped = json_text(why);
}

/* A guest that has had a link must be told if it has none now. */
static json_t *with_network(const struct lasting *lasting, json_t *request)
{
	json_object_set_new(request, "network", json_false());
	network_brief_guest(lasting->core->network, lasting->info->terms.network, request);
	return request;
}

static bool plug_in(struct lasting *lasting, struct error *err)
{
	return uplink_connect(lasting->uplink, sandbox_machine(lasting->sandbox),
			      lasting->info->terms.network, err);
}

/* Mounting needs a thawed disk. */
bool guest_wake(struct lasting *lasting, const struct waking *waking, struct error *err)
{
	struct machine *machine = sandbox_machine(lasting->sandbox);
	struct mount *mount = lasting->heritage.mount;
	struct wait wait = waking_wait(waking);

	if (!machine_run_then_stop(machine, wait.deadline, err) || !plug_in(lasting, err))
		return false;
	return (agent_wake(machine, waking, with_network(lasting, waking_request(waking)), wait,
			   err) &&
		(!mount ||
		 mount_attach(mount, machine, &lasting->core->settings.disk_rates, wait, err))) ||
	       blame_guest(lasting, "did not wake", err);
}

bool guest_rouse(struct lasting *lasting, struct error *err)
{
	return guest_wake(lasting, &(struct waking){ lasting->info->size, .is_frozen = true }, err);
}

/* The rules hold whether or not the guest listens. One that is stopped is told when it wakes. */
bool guest_connect_network(struct lasting *lasting, struct error *err)
{
	struct error ignored;

	if (lasting->info->state != SANDBOX_RUNNING)
		return uplink_connect(lasting->uplink, NULL, NULL, err);
	if (!plug_in(lasting, err))
		return false;
	agent_ask(sandbox_machine(lasting->sandbox), with_network(lasting, agent_request("ping")),
		  WAIT_FOR(RETRY_TIMEOUT), &ignored);
	return true;
}

bool guest_may_have_writes(const struct lasting *lasting)
{
	return lasting->info->workspace.write && sandbox_machine(lasting->sandbox);
}

bool guest_keep_deadline(struct lasting *lasting, struct error *err)
{
	struct machine *machine = sandbox_machine(lasting->sandbox);
	const struct sandbox_info *info = lasting->info;

	if (info->state == SANDBOX_STOPPED) {
		machine_suspend(machine);
		return true;
	}
	if (info->terms.pauses || guest_may_have_writes(lasting))
		return machine_run_then_stop(machine, info->deadline + RUN_GRACE, err);
	return machine_run(machine, info->deadline + RUN_GRACE, err);
}

/* The fault may be the daemon's own and pass, so it is no reason to lose the VM. */
void guest_insist_on_deadline(struct lasting *lasting)
{
	int64_t give_up_at = now_ms() + RETRY_TIMEOUT;
	struct error err, ignored;

	while (!guest_keep_deadline(lasting, &err) && !sandbox_has_died(lasting->sandbox)) {
		if (now_ms() >= give_up_at) {
			lasting->info->state = SANDBOX_STOPPED;
			guest_note_failure(lasting, &err);
		}
		io_pause(WAIT_FOR(RETRY_MS), &ignored);
	}
}

static bool commit(struct lasting *lasting, struct wait wait, struct error *err)
{
	struct machine *machine = sandbox_machine(lasting->sandbox);
	struct mount *mount = lasting->heritage.mount;
	struct error ignored;

	if (!mount_take_changes(mount, machine, &lasting->info->size, true, wait, err) ||
	    !mount_commit(mount, "sandbox", lasting->info->id, err))
		return blame_guest(lasting, "cannot commit its workspace", err);
	json_decref(lasting->commit);
	lasting->commit = mount_report(mount);
	/*
	 * If this is lost, the next commit offers the same changes again. Those merge as none, or
	 * as a conflict.
	 */
	lasting_store(lasting, DB_DURABLE | DB_ESSENTIAL, &ignored);
	return true;
}

static bool settle(struct lasting *lasting, bool trim, struct error *err)
{
	struct machine *machine = sandbox_machine(lasting->sandbox);
	struct mount *mount = lasting->heritage.mount;
	struct wait freeze = WAIT_FOR(trim ? TRIM_TIMEOUT : SILENCE_TIMEOUT);
	bool commits = guest_may_have_writes(lasting);
	struct wait all = WAIT_UNTIL(freeze.deadline +
				     commits * mount_time_for_changes(&lasting->info->size));

	if (!machine_run_then_stop(machine, all.deadline, err))
		return false;
	if ((mount && !mount_is_attached(mount) &&
	     !mount_attach(mount, machine, &lasting->core->settings.disk_rates, freeze, err)) ||
	    !agent_freeze(machine, trim, freeze, err))
		return blame_guest(lasting, "did not come to rest", err);
	return !commits || commit(lasting, all, err);
}

bool guest_settle(struct lasting *lasting, enum sandbox_state meanwhile, bool trim,
		  struct error *err)
{
	bool is_overtime = lasting->info->state == SANDBOX_STOPPED;
	int64_t started_at = now_ms();

	if (lasting->overtime_ms >
	    2 * (SILENCE_TIMEOUT + mount_time_for_changes(&lasting->info->size)))
		return fail_as(
			err, ERROR_CONFLICT,
			"%s is stopped, and has had all its time to be saved; resume it first",
			lasting->info->id);
	sandbox_set_state(lasting->sandbox, meanwhile);

	bool settled = settle(lasting, trim, err);

	lasting->overtime_ms += is_overtime ? now_ms() - started_at : 0;
	return settled;
}

void guest_go_on(struct lasting *lasting, enum sandbox_state was)
{
	struct machine *machine = sandbox_machine(lasting->sandbox);
	struct waking waking = { lasting->info->size, .is_frozen = true };
	struct wait wait = waking_wait(&waking);
	struct error err;

	lasting->info->state = was;
	if (was == SANDBOX_RUNNING && !(machine_run_then_stop(machine, wait.deadline, &err) &&
					agent_ask(machine, waking_request(&waking), wait, &err)))
		log_line("%s did not go on after it was saved", lasting->info->id);
	guest_insist_on_deadline(lasting);
}
