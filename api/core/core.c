#include "api/core/core.h"

#include <sodium.h>

#include "api/core/folder.h"

/* A VMM exits with its owner, so whatever an earlier daemon left in `run` is of no use. */
static bool start_host(struct machine_host *host, const struct core_settings *settings,
		       struct error *err)
{
	host->run_dir = xasprintf("%s/run", settings->home);
	host->disk_rates = settings->disk_rates;
	if (!folder_make_empty(host->run_dir, err))
		return false;
	host->launcher = launcher_start(&settings->jail, err);
	host->supervisor = host->launcher ? supervisor_start(err) : NULL;
	return host->supervisor != NULL;
}

struct core *core_start(const struct core_settings *settings, struct error *err)
{
	scoped(core) *core = NEW(struct core);
	scoped_heap char *snapshot_dir = xasprintf("%s/snapshots", settings->home);

	core->settings = *settings;
	if (sodium_init() < 0) {
		fail(err, "libsodium did not start");
		return NULL;
	}
	core->template = template_open(&core->host, err);
	if (!core->template || !start_host(&core->host, settings, err))
		return NULL;
	core->snapshots = snapshots_open(snapshot_dir, core->template, err);
	if (!core->snapshots)
		return NULL;
	core->pool = pool_start(core->snapshots, (unsigned)settings->pool_size, err);
	if (!core->pool)
		return NULL;
	core->admission = admission_new(&settings->capacity, settings->queue_timeout_ms);
	core->sandboxes = sandboxes_new(core->admission, core->pool);
	return take(core);
}

void core_close(struct core *core, bool force)
{
	admission_close(core->admission, force);
	if (force)
		sandboxes_cancel_all(core->sandboxes);
}

bool core_is_busy(struct core *core)
{
	struct capacity used = admission_used(core->admission);

	return used.vms > 0 || used.queue > 0;
}

/* The supervisor outlasts the pool, whose VMs it buries, and admission waits for its tickets. */
void core_stop(struct core *core)
{
	if (core->sandboxes)
		sandboxes_free(core->sandboxes);
	if (core->pool)
		pool_stop(core->pool);
	if (core->host.supervisor)
		supervisor_stop(core->host.supervisor);
	if (core->admission)
		admission_free(core->admission);
	if (core->snapshots)
		snapshots_free(core->snapshots);
	if (core->host.launcher)
		launcher_stop(core->host.launcher);
	if (core->template)
		template_free(core->template);
	free(core->host.run_dir);
	free(core);
}
