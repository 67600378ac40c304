/* The manager of VMs, put together. It knows no HTTP. */
#pragma once

#include "api/core/kept.h"
#include "api/network/network.h"

#define SHELVES_MAX 8

struct core_settings {
	const char *home; /* the caller holds its lock */
	struct master_key_settings master_key;
	int64_t keep_results_ms;
	int64_t keep_versions_ms;
	bool emulated;
	bool pause_on_exit;
	uint64_t pool_size;
	struct capacity capacity;
	int64_t queue_timeout_ms;
	struct jail_settings jail;
	struct disk_rates disk_rates;
	struct network_settings network;
};

/* Each part stands on those above it. */
struct core {
	struct core_settings settings;
	struct db *db;
	struct blobs *shelves[SHELVES_MAX + 1]; /* every folder of blobs, up to a NULL */
	struct tenants *tenants;
	struct keys keys;
	struct records records;
	struct blobs *packs;
	struct workspaces *workspaces;
	struct machine_host host;
	struct network *network;
	struct pool *pool;
	struct kiln *kiln;
	struct stock *stock;
	struct admission *admission;
	struct sandboxes *sandboxes;
	struct ledger *ledger;
	struct keeper *keeper;
	struct album *album;
	struct janitor *janitor;
	struct drain *drain;
	atomic_bool is_closed;
};

struct core *core_start(const struct core_settings *settings, struct error *err);

/* Each also sees to the tenant's runs, waiting or not. */
bool core_set_quotas(struct core *core, struct tenant *tenant, const json_t *quotas,
		     struct error *err);
bool core_delete_tenant(struct core *core, struct tenant *tenant, struct error *err);

/* Takes no new work. With `force`, ends every VM. */
void core_close(struct core *core, bool force);

/*
 * Whether any VM is serving somebody, somebody is waiting for one, or it is being drained, which
 * the next daemon would not know. Once it is closed, a drain and lasting sandboxes no longer count.
 */
bool core_is_busy(struct core *core);

/* Nobody may be using it. Returns when every VM is gone, or left to the next daemon. */
void core_stop(struct core *core);
DEFINE_SCOPED(core, core_stop);
