#include "api/core/tenant.h"

#include "common/scope.h"

#define SECOND_US 1000000
#define USEFUL_ROOM KiB(128) /* more than the largest frame takes */

struct quotas tenant_quotas(const struct tenant *tenant)
{
	struct quotas quotas;

	for (size_t i = 0; i < QUOTA_COUNT; i++)
		quotas.limit[i] = tenant->quota[i];
	return quotas;
}

uint64_t quota_taken_by(enum quota quota, const struct vm_size *size)
{
	const uint32_t taken[QUOTAS_AT_ONCE] = {
		[QUOTA_VMS] = 1,
		[QUOTA_VCPUS] = size->vcpus,
		[QUOTA_MEMORY_MIB] = size->memory_mib,
		[QUOTA_DISK_MIB] = size->disk_mib,
	};

	return taken[quota];
}

/* Each request takes its share of a second, and a tenant may be up to a second ahead. */
bool tenant_begin_request(struct tenant *tenant, enum lane lane, struct error *err)
{
	scoped_lock(&tenant->requests_lock);
	struct lane_use *use = &tenant->lanes[lane];
	uint32_t rate = tenant->quota[QUOTA_REQUESTS_PER_S];
	int64_t now = now_us();
	int64_t paid_until = MAX(use->paid_until_us, now) + SECOND_US / rate;

	if (paid_until > now + SECOND_US)
		return fail_as(err, ERROR_BUSY, "the quota \"requests_per_s\" is %u; slow down",
			       rate);
	if (use->requests >= tenant->quota[QUOTA_REQUESTS])
		return fail_as(err, ERROR_BUSY,
			       "%u requests are in progress, which is the quota \"requests\"",
			       use->requests);
	if (tenant->held_bytes > TENANT_HELD_BYTES_MAX)
		return fail_as(err, ERROR_BUSY,
			       "too many large requests and replies are in progress");
	use->paid_until_us = paid_until;
	use->requests++;
	tenant->requests++;
	return true;
}

void tenant_end_request(struct tenant *tenant, enum lane lane)
{
	scoped_lock(&tenant->requests_lock);

	tenant->lanes[lane].requests--;
	tenant->requests--;
}

bool tenant_has_cpu_left(const struct tenant *tenant)
{
	return tenant->cpu_ms_this_month < SECONDS(tenant->quota[QUOTA_CPU_BUDGET_S]);
}

bool tenant_may_run(const struct tenant *tenant, const struct vm_size *size, int64_t *timeout_ms,
		    struct error *err)
{
	struct quotas quotas = tenant_quotas(tenant);
	int64_t longest = SECONDS(quotas.limit[QUOTA_RUN_TIME_S]);

	if (tenant->deleted)
		return fail_as(err, ERROR_UNAUTHORIZED, "the tenant has been deleted");
	for (enum quota i = 0; i < QUOTAS_AT_ONCE; i++)
		if (quota_taken_by(i, size) > quotas.limit[i])
			return fail_as(err, ERROR_QUOTA,
				       "the run needs %lu of the quota \"%s\", which is %u",
				       quota_taken_by(i, size), quota_name(i), quotas.limit[i]);
	if (*timeout_ms > longest)
		return fail_as(err, ERROR_QUOTA,
			       "\"timeout_s\" is above the quota \"run_time_s\", which is %u",
			       quotas.limit[QUOTA_RUN_TIME_S]);
	if (*timeout_ms == 0)
		*timeout_ms = MIN(longest, RUN_TIMEOUT_DEFAULT);
	return tenant_has_cpu_left(tenant) ||
	       fail_as(err, ERROR_QUOTA, "this month's quota \"cpu_budget_s\" of %u is spent",
		       quotas.limit[QUOTA_CPU_BUDGET_S]);
}

static bool fits(const struct tenant *tenant, uint64_t total, uint64_t overdraft, struct error *err)
{
	uint32_t limit = tenant->quota[QUOTA_STORED_MIB];

	return total <= MiB(limit) + overdraft ||
	       fail_as(err, ERROR_QUOTA,
		       "the quota \"stored_mib\" of %u has no room for this; forget runs, prune "
		       "workspaces, or delete paused sandboxes and snapshots",
		       limit);
}

bool tenant_could_store(const struct tenant *tenant, uint64_t bytes, struct error *err)
{
	return bytes == 0 || fits(tenant, tenant->stored_bytes + MIN(bytes, INT64_MAX), 0, err);
}

bool tenant_has_room(const struct tenant *tenant, struct error *err)
{
	return tenant_could_store(tenant, USEFUL_ROOM, err);
}

bool tenant_store_with_overdraft(struct tenant *tenant, uint64_t bytes, uint64_t overdraft,
				 struct error *err)
{
	if (fits(tenant, atomic_fetch_add(&tenant->stored_bytes, bytes) + bytes, overdraft, err))
		return true;
	tenant->stored_bytes -= bytes;
	return false;
}

bool tenant_store(struct tenant *tenant, uint64_t bytes, struct error *err)
{
	return tenant_store_with_overdraft(tenant, bytes, 0, err);
}
