#include "api/lasting/lasting.h"

#include "api/lasting/census.h"
#include "common/log.h"

struct lasting *lasting_new(struct core *core, struct sandbox *sandbox, struct heritage *heritage)
{
	struct lasting *lasting = NEW(struct lasting);

	*lasting = (struct lasting){ core, sandbox, sandbox_info(sandbox),
				     .heritage = heritage_move(heritage) };
	lasting->uplink = uplink_new(core->network, lasting->info->tenant, lasting->info->id);
	if (lasting->heritage.mount)
		lasting->info->workspace = mount_spec(lasting->heritage.mount);
	lasting->info->weight = census_weigh(&lasting->heritage, &lasting->info->terms);
	sandbox_set_lasting(sandbox, lasting);
	return lasting;
}

void lasting_let_go(struct lasting *lasting)
{
	json_decref(take(lasting->commit));
	sandbox_end_turn(lasting->sandbox, false);
}

/* The row. Deadlines are stored by the wall clock, which a restart of the host keeps. */

#define DESCRIPTION "{ss s[iii] sI sO sI sb sb sI sI sI sb}"

static json_t *describe(const struct lasting *lasting)
{
	const struct sandbox_info *info = lasting->info;
	const struct sandbox_terms *terms = &info->terms;
	json_t *description = json_pack(
		DESCRIPTION, "template", info->template, "size", info->size.vcpus,
		info->size.memory_mib, info->size.disk_mib, "created_at", info->created_wall_ms,
		"labels", terms->labels, "timeout_ms", terms->timeout_ms, "pauses", terms->pauses,
		"auto_resume", terms->auto_resume, "expires_at", info->expires_wall_ms,
		"running_since", lasting->running_since_wall_ms, "shared_mib", lasting->shared_mib,
		"resumes_at_start", lasting->resumes_at_start);

	heritage_describe(&lasting->heritage, description);
	json_object_set_new(description, "drops_memory", json_boolean(terms->drops_memory));
	if (lasting->time_owed_ms)
		json_object_set_new(description, "time_owed_ms",
				    json_integer(lasting->time_owed_ms));
	if (terms->network)
		json_object_set(description, "network", terms->network);
	if (terms->notes)
		json_object_set(description, "notes", terms->notes);
	if (info->why_stopped)
		json_object_set(description, "why_stopped", info->why_stopped);
	if (!lasting->heritage.checkpoint)
		json_object_set_new(description, "machine",
				    machine_describe(sandbox_machine(lasting->sandbox)));
	return description;
}

static void pin_stored_mount(struct lasting *lasting)
{
	struct mount *before = lasting->stored_mount;

	lasting->stored_mount =
		lasting->heritage.mount ? mount_copy(lasting->heritage.mount) : NULL;
	if (before)
		mount_free(before);
}

bool lasting_store(struct lasting *lasting, unsigned commit, struct error *err)
{
	const struct sandbox_info *info = lasting->info;
	scoped_json *description = describe(lasting);
	scoped_heap char *sealed = description_seal(info->tenant, info->id, description);
	json_t *params = json_pack("{ss ss sI ss}", "id", info->id, "tenant", info->tenant->name,
				   "serial", info->serial, "sealed", sealed);

	if (!db_change(lasting->core->db, "store_sandbox", params, commit, err))
		return false;
	pin_stored_mount(lasting);
	return true;
}

static struct machine *vacate(struct lasting *lasting)
{
	uplink_disconnect(lasting->uplink);
	if (lasting->heritage.mount)
		mount_detach(lasting->heritage.mount);
	if (lasting->meter)
		meter_close(take(lasting->meter), NULL, -1);
	lasting->shared_mib = 0;
	return sandbox_unseat(lasting->sandbox);
}

void lasting_unseat(struct lasting *lasting)
{
	struct machine *machine = vacate(lasting);

	if (machine)
		machine_free(machine);
	if (lasting->heritage.checkpoint)
		sandbox_pardon(lasting->sandbox);
}

/* It is listed until all else is gone, so that whoever finds it gone finds nothing of it. */
void lasting_discard(struct lasting *lasting)
{
	lasting_unseat(lasting);
	heritage_release(&lasting->heritage);
	if (lasting->stored_mount)
		mount_free(lasting->stored_mount);
	json_decref(lasting->commit);
	uplink_free(lasting->uplink);
	sandbox_free(lasting->sandbox);
	free(lasting);
}

static bool record_end(struct core *core, const struct tenant *tenant, const char *id,
		       const struct run_result *result, unsigned commit, struct error *err)
{
	scoped_heap char *sealed = record_seal_result(tenant, id, result);

	return db_change(core->db, "end_sandbox",
			 json_pack("{ss ss sI ss}", "id", id, "tenant", tenant->name, "now",
				   wall_ms(), "sealed_result", sealed),
			 commit | DB_ESSENTIAL, err);
}

/* A row whose VM is gone does no harm: the next daemon ends it. */
bool lasting_end(struct lasting *lasting, struct run_result *result, struct error *err)
{
	const struct sandbox_info *info = lasting->info;
	struct mount *mount = lasting->heritage.mount;
	bool is_paused = lasting->heritage.checkpoint != NULL;

	run_result_add_reports(result, mount ? mount_report(mount) : NULL,
			       network_report(lasting->core->network, info->id));
	if (!record_end(lasting->core, info->tenant, info->id, result,
			is_paused ? DB_DURABLE : DB_QUICK, err)) {
		log_line("cannot record the end of %s: %s", info->id, err->message);
		if (is_paused && !sandbox_why_cancelled(lasting->sandbox))
			return false;
	}
	lasting_discard(lasting);
	return true;
}

void lasting_leave(struct lasting *lasting)
{
	struct machine *machine = vacate(lasting);

	if (machine)
		machine_leave(machine);
	heritage_leave(&lasting->heritage);
	lasting_discard(lasting);
}

static bool adopt(struct lasting *lasting, const json_t *description, struct error *err)
{
	struct core *core = lasting->core;
	struct sandbox_info *info = lasting->info;
	struct machine *machine = machine_adopt(&core->host, info->tenant, description, err);

	if (!machine)
		return false;
	info->state = info->why_stopped ? SANDBOX_STOPPED : SANDBOX_RESUMING;
	sandbox_seat(
		lasting->sandbox, machine,
		admission_seize(core->admission, info->tenant, &info->size, lasting->shared_mib));
	lasting->meter = ledger_resume_meter(core->ledger, lasting->sandbox);
	if (info->why_stopped)
		machine_suspend(machine);
	return true;
}

static struct lasting *from_description(struct core *core, struct sandbox_info *info,
					json_t *description, struct error *err)
{
	scoped_heritage heritage = { 0 };
	json_int_t running_since, shared_mib;
	int pauses, auto_resume, resumes_at_start;
	const char *template;

	if (json_unpack(description, DESCRIPTION, "template", &template, "size", &info->size.vcpus,
			&info->size.memory_mib, &info->size.disk_mib, "created_at",
			&info->created_wall_ms, "labels", &info->terms.labels, "timeout_ms",
			&info->terms.timeout_ms, "pauses", &pauses, "auto_resume", &auto_resume,
			"expires_at", &info->expires_wall_ms, "running_since", &running_since,
			"shared_mib", &shared_mib, "resumes_at_start", &resumes_at_start) < 0) {
		fail_as(err, ERROR_DAMAGED, "its record is malformed");
		return NULL;
	}
	if (!heritage_reopen(&heritage, core, info->tenant, description, err))
		return NULL;
	snprintf(info->template, sizeof(info->template), "%s", template);
	info->terms.pauses = pauses;
	info->terms.drops_memory = json_is_true(json_object_get(description, "drops_memory"));
	info->terms.auto_resume = auto_resume;
	info->terms.network = json_incref(json_object_get(description, "network"));
	info->terms.notes = json_incref(json_object_get(description, "notes"));
	info->deadline = info->expires_wall_ms - wall_ms() + now_ms();
	info->why_stopped = json_incref(json_object_get(description, "why_stopped"));

	struct lasting *lasting =
		lasting_new(core, sandbox_enlist(core->sandboxes, info), &heritage);

	lasting->running_since_wall_ms = running_since;
	lasting->shared_mib = (uint64_t)shared_mib;
	lasting->resumes_at_start = resumes_at_start;
	lasting->time_owed_ms = db_integer(description, "time_owed_ms");
	pin_stored_mount(lasting);
	return lasting;
}

/* Trouble that may pass stops the daemon's start, since going on would lose the sandbox. */
static bool recover(struct core *core, struct tenant *tenant, const json_t *row, struct error *err)
{
	const char *id = json_get_text(row, "id");
	scoped_json *description = description_open(tenant, id, json_get_text(row, "sealed"), err);
	const json_t *machine = json_object_get(description, "machine");
	scoped_info info = { .tenant = tenant,
			     .state = SANDBOX_PAUSED,
			     .is_lasting = true,
			     .serial = db_integer(row, "serial") };
	struct run_result result = { 0 };

	snprintf(info.id, sizeof(info.id), "%s", id);

	struct lasting *lasting =
		description ? from_description(core, &info, description, err) : NULL;

	if (lasting && (!machine || adopt(lasting, machine, err))) {
		sandbox_end_turn(lasting->sandbox,
				 lasting->resumes_at_start ||
					 lasting->info->state == SANDBOX_RESUMING);
		return true;
	}
	if (lasting)
		lasting_discard(lasting);
	if (err->kind != ERROR_DAMAGED && err->kind != ERROR_NOT_FOUND)
		return fail_context(err, "cannot bring the sandbox %s back", id);
	if (!lasting)
		run_result_set(&result, RUN_VM_FAILED, "it could not be brought back: %s",
			       err->message);
	else if (info.deadline <= now_ms() && !info.terms.pauses)
		run_result_set(&result, RUN_TIMEOUT, "its time was up");
	else
		run_result_set(&result, RUN_VM_FAILED,
			       "its VM ended while no daemon ran, as when the host restarts");
	return record_end(core, tenant, id, &result, DB_QUICK, err);
}

bool lastings_recover(struct core *core, struct error *err)
{
	scoped_json *rows = db_query(core->db, "sandboxes", NULL, DB_ESSENTIAL, err);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		struct tenant *tenant =
			tenants_find(core->tenants, json_get_text(row, "tenant"), err);

		if (!tenant || !recover(core, tenant, row, err))
			return false;
	}
	return rows != NULL;
}
