/* Changes to a device that is there already. The caller holds the instance's lock. */
#pragma once

#include "api/firecracker/instance.h"

/* `patch` was checked against a shape for patches of that kind. A failure changes nothing. */
bool tuning_patch(struct instance *instance, enum vmm_device_kind kind, const char *id,
		  json_t *patch, struct error *err);

/* What the guest last told its balloon. The VM must have started. */
json_t *tuning_balloon_statistics(const struct instance *instance, struct error *err);
