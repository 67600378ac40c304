#include "api/firecracker/tuning.h"

#define PAGES_PER_MIB 256
#define INTERVAL "stats_polling_interval_s"

/* In the order of their tags, VIRTIO_BALLOON_S_*. */
static const char *const statistics_names[VMM_BALLOON_TAGS] = {
	"swap_in",	    "swap_out",	   "major_faults",
	"minor_faults",	    "free_memory", "total_memory",
	"available_memory", "disk_caches", "hugetlb_allocations",
	"hugetlb_failures", "oom_kill",	   "alloc_stall",
	"async_scan",	    "direct_scan", "async_reclaim",
	"direct_reclaim",
};

static bool tune(const struct vmm *vmm, size_t place, const struct device *device,
		 struct error *err)
{
	struct vmm_device description;
	struct vmm_call call = { .request = { .op = VMM_OP_TUNE, .device = place },
				 .body = { &description, sizeof(description) } };

	return device_describe(device, &description, err) && vmm_call(vmm, &call, err);
}

static bool swap_file(const struct vmm *vmm, size_t place, int fd, struct error *err)
{
	struct vmm_call call = { .request = { .op = VMM_OP_SWAP_FILE, .device = place },
				 .fds = { 1, { fd } } };

	return vmm_call(vmm, &call, err);
}

/* Limits go first, because they can be taken back. */
static bool tell_vmm(const struct vmm *vmm, size_t place, const struct device *old,
		     const struct device *new, struct error *err)
{
	struct error ignored;

	if (!shape_count(old->settings, INTERVAL) != !shape_count(new->settings, INTERVAL))
		return fail_as(err, ERROR_CONFLICT,
			       "a balloon's statistics cannot be turned on or off after the start");
	if (!tune(vmm, place, new, err))
		return false;
	if (new->fd < 0 || swap_file(vmm, place, new->fd, err))
		return true;
	tune(vmm, place, old, &ignored);
	return false;
}

bool tuning_patch(struct instance *instance, enum vmm_device_kind kind, const char *id,
		  json_t *patch, struct error *err)
{
	int place = blueprint_find(instance->blueprint, kind, id, err);

	if (place < 0)
		return false;

	struct device *device = instance->blueprint->device[place];
	scoped_json *settings = device_patched(device, patch);
	scoped(device) *patched = device_new(kind, settings);

	if (!blueprint_has_room(instance->blueprint, patched, err) ||
	    (shape_member(patch, "path_on_host") && !device_open(patched, NULL, err)) ||
	    (instance->vmm && !tell_vmm(instance->vmm, (size_t)place, device, patched, err)))
		return false;
	json_decref(device->settings);
	device->settings = take(settings);
	if (patched->fd >= 0) {
		close_fd(&device->fd);
		device->fd = take_fd(&patched->fd);
	}
	return true;
}

static json_t *statistics_json(const struct vmm_balloon_statistics *statistics)
{
	json_int_t target = statistics->target_pages, actual = statistics->actual_pages;
	json_t *json = json_pack("{s:I, s:I, s:I, s:I}", "target_pages", target, "actual_pages",
				 actual, "target_mib", target / PAGES_PER_MIB, "actual_mib",
				 actual / PAGES_PER_MIB);

	for (size_t tag = 0; tag < VMM_BALLOON_TAGS; tag++)
		if (statistics->known & BIT(tag))
			json_object_set_new(
				json, statistics_names[tag],
				json_integer((json_int_t)MIN(statistics->value[tag], INT64_MAX)));
	return json;
}

json_t *tuning_balloon_statistics(const struct instance *instance, struct error *err)
{
	int place = blueprint_find(instance->blueprint, VMM_DEVICE_BALLOON, NULL, err);
	struct vmm_balloon_statistics statistics;
	struct vmm_call call = { .request.op = VMM_OP_BALLOON,
				 .answer = { &statistics, sizeof(statistics) } };

	if (place < 0)
		return NULL;
	if (shape_count(instance->blueprint->device[place]->settings, INTERVAL) == 0) {
		fail_as(err, ERROR_CONFLICT,
			"the balloon has no statistics; set \"" INTERVAL "\" before the start");
		return NULL;
	}
	return vmm_call(instance->vmm, &call, err) ? statistics_json(&statistics) : NULL;
}
