#include "api/core/core.h"

#include <sodium.h>

#include "api/checkpoint/depot.h"
#include "api/core/ids.h"
#include "api/core/regulars.h"
#include "api/lasting/album.h"
#include "api/lasting/drain.h"
#include "api/lasting/janitor.h"
#include "api/lasting/lasting.h"
#include "api/templates/kiln.h"

#define MOULDS_SHARE 8 /* they may take this fraction of what the VMs may, beside that */

static void shelve(struct core *core, struct blobs *blobs)
{
	struct blobs **shelf = core->shelves;

	while (*shelf)
		shelf++;
	*shelf = blobs;
}

static struct blobs *open_shelf(struct core *core, const char *name, struct error *err)
{
	scoped_heap char *dir = xasprintf("%s/%s", core->settings.home, name);
	struct blobs *blobs = blobs_open(dir, err);

	shelve(core, blobs);
	return blobs;
}

static bool open_store(struct core *core, struct error *err)
{
	const struct core_settings *settings = &core->settings;
	scoped_heap char *db_path = xasprintf("%s/mayfly.db", settings->home);

	core->db = db_open(db_path, err);
	if (!core->db)
		return false;
	core->tenants = tenants_open(core->db, settings->home, &settings->master_key, err);
	if (!core->tenants)
		return false;
	core->keys = (struct keys){ core->db, core->tenants, regulars_new() };
	core->records =
		(struct records){ core->db, core->tenants, open_shelf(core, "outputs", err) };
	core->packs = core->records.outputs ? open_shelf(core, "packs", err) : NULL;
	core->workspaces =
		core->packs ? workspaces_open(core->db, core->tenants, core->packs, err) : NULL;
	return core->workspaces != NULL;
}

static bool start_pool(struct core *core, struct error *err)
{
	const struct core_settings *settings = &core->settings;
	unsigned size = (unsigned)settings->pool_size;

	if (!machine_host_open(&core->host, settings->home, &settings->jail, &settings->disk_rates,
			       err))
		return false;
	shelve(core, depot_blobs(core->host.depot));
	core->network = network_open(&settings->network, core->db, err);
	core->pool = core->network ? pool_start(err) : NULL;
	if (!core->pool)
		return false;
	core->kiln =
		kiln_new(core->pool, MIN(size, 1), settings->capacity.memory_mib / MOULDS_SHARE);
	core->stock = stock_open(&core->host, core->pool, settings->home, size, err);
	return core->stock != NULL;
}

/* A home gets its node's id the first time. */
static bool open_for_runs(struct core *core, struct error *err)
{
	const struct core_settings *settings = &core->settings;
	char fresh_id[NODE_ID_CHARS + 1] = "";

	id_fill(fresh_id, NODE_ID_CHARS);

	scoped_json *node =
		db_query(core->db, "node", json_pack("{ss}", "id", fresh_id), DB_QUICK, err);

	if (!node)
		return false;
	core->admission = admission_new(&settings->capacity, settings->queue_timeout_ms);
	core->sandboxes = sandboxes_new(json_get_text(json_array_get(node, 0), "id"),
					core->admission, core->pool);
	core->ledger =
		ledger_start(&core->records, core->sandboxes, settings->keep_results_ms, err);
	core->keeper = keeper_new(&core->records);
	return core->ledger != NULL;
}

/* Nothing is swept until all that the last daemon left has been claimed. */
static bool take_over(struct core *core, struct error *err)
{
	core->album = album_open(core, err);
	if (!core->album || !lastings_recover(core, err))
		return false;
	machine_host_sweep(&core->host);
	core->drain = drain_new(core);
	core->janitor = janitor_start(core, err);
	return core->janitor &&
	       workspaces_start_expiry(core->workspaces, core->settings.keep_versions_ms, err);
}

struct core *core_start(const struct core_settings *settings, struct error *err)
{
	scoped(core) *core = NEW(struct core);

	core->settings = *settings;
	if ((sodium_init() >= 0 || fail(err, "libsodium did not start")) && open_store(core, err) &&
	    start_pool(core, err) && open_for_runs(core, err) && take_over(core, err))
		return take(core);
	return NULL;
}

bool core_set_quotas(struct core *core, struct tenant *tenant, const json_t *quotas,
		     struct error *err)
{
	if (!tenants_update(core->tenants, tenant, quotas, err))
		return false;
	admission_reconsider(core->admission);
	sandboxes_reweigh(core->sandboxes, tenant);
	return true;
}

/* What its last runs leave is sealed with a key that is stored no more, and expires as usual. */
bool core_delete_tenant(struct core *core, struct tenant *tenant, struct error *err)
{
	bool deleted = tenants_delete(core->tenants, tenant, err);

	if (tenant->deleted)
		sandboxes_cancel_tenant(core->sandboxes, tenant, "the tenant was deleted");
	return deleted && records_sweep(&core->records, 1, err) &&
	       album_remove_all(core->album, tenant, err) &&
	       workspaces_forget_orphans(core->workspaces, err);
}

void core_close(struct core *core, bool force)
{
	core->is_closed = true;
	admission_close(core->admission, force);
	if (force)
		sandboxes_cancel_all(core->sandboxes);
}

bool core_is_busy(struct core *core)
{
	uint64_t staying = core->is_closed ? sandboxes_at_rest(core->sandboxes) : 0;
	struct capacity used = admission_used(core->admission);

	return used.vms > staying || used.queue > 0 ||
	       (!core->is_closed && drain_is_on(core->drain));
}

/* The host outlasts the pool, whose VMs it buries, and the table and admission wait for those. */
void core_stop(struct core *core)
{
	if (core->keeper)
		keeper_free(core->keeper);
	if (core->drain)
		drain_free(core->drain);
	if (core->janitor)
		janitor_stop(core->janitor);
	if (core->ledger)
		janitor_lock_up(core, core->janitor && core->settings.pause_on_exit);
	if (core->kiln)
		kiln_free(core->kiln);
	if (core->album)
		album_close(core->album);
	if (core->ledger)
		ledger_stop(core->ledger);
	if (core->stock)
		stock_close(core->stock);
	if (core->pool)
		pool_stop(core->pool);
	if (core->network)
		network_close(core->network);
	machine_host_close(&core->host);
	if (core->sandboxes)
		sandboxes_free(core->sandboxes);
	if (core->admission)
		admission_free(core->admission);
	if (core->workspaces)
		workspaces_close(core->workspaces);
	if (core->packs)
		blobs_close(core->packs);
	if (core->records.outputs)
		blobs_close(core->records.outputs);
	regulars_free(core->keys.regulars);
	if (core->tenants)
		tenants_free(core->tenants);
	if (core->db)
		db_close(core->db);
	free(core);
}
