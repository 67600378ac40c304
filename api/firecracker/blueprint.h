/*
 * What a VM is to be, with all that it needs from the host already open. Settings come checked
 * against their shapes (shapes.h). A change that fails changes nothing.
 */
#pragma once

#include "api/firecracker/device.h"
#include "common/vmm_protocol.h"

struct blueprint {
	json_t *machine;
	json_t *boot_source; /* or NULL */
	int kernel_fd, initrd_fd;
	bool is_touched; /* by any setting */

	size_t device_count;
	struct device *device[VMM_DEVICES_MAX]; /* the root drive first */
};

struct blueprint *blueprint_new(void);
void blueprint_free(struct blueprint *blueprint);
DEFINE_SCOPED(blueprint, blueprint_free);

bool blueprint_set_machine(struct blueprint *blueprint, json_t *settings, struct error *err);
bool blueprint_set_boot_source(struct blueprint *blueprint, json_t *settings, struct error *err);

/* Adds a device, or replaces the one of the same kind and id. */
bool blueprint_set_device(struct blueprint *blueprint, enum vmm_device_kind kind, json_t *settings,
			  struct error *err);

/* The place of a device, or -1 and ERROR_NOT_FOUND. `id` is NULL for a type that has none. */
int blueprint_find(const struct blueprint *blueprint, enum vmm_device_kind kind, const char *id,
		   struct error *err);

/* Whether `device` could stand beside the others, in place of the one with its id. */
bool blueprint_has_room(const struct blueprint *blueprint, const struct device *device,
			struct error *err);

struct vm_size blueprint_size(const struct blueprint *blueprint);

/* `description` starts zeroed. It gets a command line only if there is a boot source. */
bool blueprint_describe(const struct blueprint *blueprint, struct vmm_description *description,
			struct error *err);

/* In the form of a config file. */
json_t *blueprint_json(const struct blueprint *blueprint);
