/* A device: as the API tells it, what it holds on the host, and as the VMM wants it. */
#pragma once

#include "api/firecracker/host_files.h"
#include "api/firecracker/shape.h"
#include "common/vmm_description.h"

struct device_type {
	const char *section; /* of a config file */
	const char *noun;
	const char *id_field; /* NULL if a VM has at most one */
	const struct field *shape;
};

extern const struct device_type device_types[VMM_DEVICE_KIND_COUNT];

struct device {
	enum vmm_device_kind kind;
	json_t *settings;	  /* of its type's shape; replaced, never changed */
	int fd;			  /* a drive's or an interface's, or -1 */
	struct socket_file *door; /* a vsock's, or NULL */
};

/* One that holds nothing yet. */
struct device *device_new(enum vmm_device_kind kind, json_t *settings);
void device_free(struct device *device);
DEFINE_SCOPED(device, device_free);

/*
 * Opens what its settings name. A TAP or a socket can be had only once, so it takes that from the
 * device that it will replace if it is the same. `replaced` may be NULL, and loses nothing on
 * failure.
 */
bool device_open(struct device *device, struct device *replaced, struct error *err);

/* NULL if its type has none. */
const char *device_id(const struct device *device);

bool device_is_root(const struct device *device);

/* Fails only if a MAC address is malformed. */
bool device_describe(const struct device *device, struct vmm_device *description,
		     struct error *err);

/* New settings, with whatever is not null in `patch`. A limiter keeps a bucket that is left out. */
json_t *device_patched(const struct device *device, json_t *patch);
