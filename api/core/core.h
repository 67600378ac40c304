/* The manager of VMs, put together. It knows no HTTP. */
#pragma once

#include "api/core/sandbox.h"

struct core_settings {
	const char *home; /* the caller holds its lock */
	bool emulated;
	uint64_t pool_size;
	struct capacity capacity;
	int64_t queue_timeout_ms;
	struct jail_settings jail;
	struct disk_rates disk_rates;
};

/* Each part stands on those above it. */
struct core {
	struct core_settings settings;
	struct machine_host host;
	struct template *template;
	struct snapshots *snapshots;
	struct pool *pool;
	struct admission *admission;
	struct sandboxes *sandboxes;
};

struct core *core_start(const struct core_settings *settings, struct error *err);

/* Takes no new work. With `force`, cancels what there is. */
void core_close(struct core *core, bool force);

/* Whether any VM is serving somebody, or somebody is waiting for one. */
bool core_is_busy(struct core *core);

/* Nobody may be using it. Returns when every VM is gone. */
void core_stop(struct core *core);
DEFINE_SCOPED(core, core_stop);
