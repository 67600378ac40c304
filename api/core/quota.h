/* What a tenant may use. docs/tenants.md explains each. */
#pragma once

#include "common/json.h"

#define QUOTA_NONE UINT32_MAX

enum quota {
	/* At once; these come first. */
	QUOTA_VMS,
	QUOTA_VCPUS,
	QUOTA_MEMORY_MIB,
	QUOTA_DISK_MIB,

	QUOTA_STORED_MIB,
	QUOTA_CPU_BUDGET_S,
	QUOTA_RUN_TIME_S,
	QUOTA_REQUESTS_PER_S,
	QUOTA_REQUESTS,
	QUOTA_CPU_WEIGHT,
	QUOTA_COUNT,
};

#define QUOTAS_AT_ONCE (QUOTA_DISK_MIB + 1)

struct quotas {
	uint32_t limit[QUOTA_COUNT];
};

const char *quota_name(enum quota quota);

/* Those of a new tenant, or of the one that the daemon's owner runs as. */
struct quotas quotas_default(bool for_owner);

/* Changes those that `object` names; null is QUOTA_NONE. Every failure is ERROR_INVALID. */
bool quotas_update(struct quotas *quotas, const json_t *object, struct error *err);

json_t *quotas_to_json(const struct quotas *quotas);
