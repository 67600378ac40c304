#include "api/core/quota.h"

#include "api/core/fields.h"

#define ANY INT32_MAX

static const struct {
	const char *name;
	uint32_t usual, owners;
	uint32_t min, max;
} rules[QUOTA_COUNT] = {
	[QUOTA_VMS] = { "vms", 16, QUOTA_NONE, 0, ANY },
	[QUOTA_VCPUS] = { "vcpus", 32, QUOTA_NONE, 0, ANY },
	[QUOTA_MEMORY_MIB] = { "memory_mib", 16384, QUOTA_NONE, 0, ANY },
	[QUOTA_DISK_MIB] = { "disk_mib", 65536, QUOTA_NONE, 0, ANY },
	[QUOTA_STORED_MIB] = { "stored_mib", 10240, 102400, 0, ANY },
	[QUOTA_CPU_BUDGET_S] = { "cpu_budget_s", QUOTA_NONE, QUOTA_NONE, 0, ANY },
	[QUOTA_RUN_TIME_S] = { "run_time_s", 3600, QUOTA_NONE, 1, ANY },
	[QUOTA_REQUESTS_PER_S] = { "requests_per_s", 100, QUOTA_NONE, 1, ANY },
	[QUOTA_REQUESTS] = { "requests", 128, QUOTA_NONE, 1, ANY },
	[QUOTA_CPU_WEIGHT] = { "cpu_weight", 100, 100, 1, 10000 },
};

const char *quota_name(enum quota quota)
{
	return rules[quota].name;
}

struct quotas quotas_default(bool for_owner)
{
	struct quotas quotas;

	for (size_t i = 0; i < QUOTA_COUNT; i++)
		quotas.limit[i] = for_owner ? rules[i].owners : rules[i].usual;
	return quotas;
}

static bool fail_unknown(const char *name, struct error *err)
{
	scoped_buf list = { 0 };

	for (size_t i = 0; i < QUOTA_COUNT; i++) {
		buf_add_text(&list, i > 0 ? ", " : "");
		buf_add_text(&list, rules[i].name);
	}
	return fail_as(err, ERROR_INVALID, "there is no quota \"%.100s\"; the quotas are %s", name,
		       buf_text(&list));
}

static bool update_one(struct quotas *quotas, const json_t *object, const char *name,
		       struct error *err)
{
	size_t i = 0;

	while (i < QUOTA_COUNT && !streq(name, rules[i].name))
		i++;
	if (i == QUOTA_COUNT)
		return fail_unknown(name, err);
	if (json_is_null(json_object_get(object, name)) && rules[i].max == ANY)
		quotas->limit[i] = QUOTA_NONE;
	else if (!field_count(object, name, rules[i].min, rules[i].max, &quotas->limit[i], err))
		return fail_as(err, ERROR_INVALID,
			       "the quota \"%s\" must be a whole number from %u to %u%s", name,
			       rules[i].min, rules[i].max, rules[i].max == ANY ? ", or null" : "");
	return true;
}

bool quotas_update(struct quotas *quotas, const json_t *object, struct error *err)
{
	const char *name;
	json_t *value;

	if (object && !json_is_object(object))
		return fail_as(err, ERROR_INVALID, "\"quotas\" must be an object");
	json_object_foreach((json_t *)object, name, value)
		if (!update_one(quotas, object, name, err))
			return false;
	return true;
}

json_t *quotas_to_json(const struct quotas *quotas)
{
	json_t *object = json_object();

	for (size_t i = 0; i < QUOTA_COUNT; i++)
		json_object_set_new(object, rules[i].name,
				    quotas->limit[i] == QUOTA_NONE
					    ? json_null()
					    : json_integer(quotas->limit[i]));
	return object;
}
