/* The objects of Firecracker's API. */
#pragma once

#include "api/firecracker/shape.h"

#define MMDS "the metadata service (MMDS)"
#define CPU_TEMPLATES "CPU templates"
#define PMEM "pmem devices"
#define MEMORY_HOTPLUG "memory hot-plugging"
#define FREE_PAGE_HINTING "free page hinting"

extern const struct field machine_shape[], boot_source_shape[];
extern const struct field drive_shape[], interface_shape[], vsock_shape[], entropy_shape[],
	balloon_shape[];
extern const struct field drive_patch_shape[], interface_patch_shape[], balloon_patch_shape[],
	statistics_patch_shape[];
extern const struct field logger_shape[], metrics_shape[], serial_shape[];
extern const struct field action_shape[], vm_shape[], snapshot_create_shape[],
	snapshot_load_shape[];
extern const struct field config_file_shape[];
