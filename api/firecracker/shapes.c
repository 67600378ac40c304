#include "api/firecracker/shapes.h"

#include <net/if.h>

#include "api/firecracker/bounds.h"
#include "common/vmm_description.h"

#define REQUIRED .is_required = true
#define FLAG .kind = FIELD_FLAG
#define WORD(...) .kind = FIELD_WORD, .words = ((const char *const[]){ __VA_ARGS__, NULL })
#define COUNT(least, most) .kind = FIELD_COUNT, .min = (least), .max = (most)
#define TEXT(least, most) .kind = FIELD_TEXT, .min = (least), .max = (most)
#define OBJECT(fields) .kind = FIELD_OBJECT, .shape = (fields)
#define LIST(fields) .kind = FIELD_LIST, .shape = (fields), .max = VMM_DEVICES_MAX
#define ABSENT(feature) .kind = FIELD_ABSENT, .unsupported = (feature)

#define ID TEXT(1, ID_BYTES_MAX)
#define PATH TEXT(1, PATH_BYTES_MAX)
#define TAP_NAME TEXT(1, IFNAMSIZ - 1)
#define LIMITER OBJECT(limiter_shape)

#define DIFF_SNAPSHOTS "diff snapshots"
#define HUGE_PAGES "huge pages"

static const struct field bucket_shape[] = {
	{ "size", COUNT(0, TOKENS_MAX), REQUIRED },
	{ "one_time_burst", COUNT(0, TOKENS_MAX) },
	{ "refill_time", COUNT(0, TOKENS_MAX), REQUIRED },
	{ 0 },
};

static const struct field limiter_shape[] = {
	{ "bandwidth", OBJECT(bucket_shape) },
	{ "ops", OBJECT(bucket_shape) },
	{ 0 },
};

const struct field machine_shape[] = {
	{ "vcpu_count", COUNT(1, VCPUS_MAX), REQUIRED },
	{ "mem_size_mib", COUNT(MEMORY_MIB_MIN, MEMORY_MIB_MAX), REQUIRED },
	{ "smt", FLAG, .unsupported = "simultaneous multithreading" },
	{ "cpu_template", WORD("None", "C3", "T2", "T2S", "T2CL", "T2A", "V1N1"),
	  .unsupported = CPU_TEMPLATES },
	{ "track_dirty_pages", FLAG, .unsupported = DIFF_SNAPSHOTS },
	{ "huge_pages", WORD("None", "Transparent", "2M"), .unsupported = HUGE_PAGES },
	{ 0 },
};

const struct field boot_source_shape[] = {
	{ "kernel_image_path", PATH, REQUIRED },
	{ "initrd_path", PATH },
	{ "boot_args", TEXT(0, VMM_COMMAND_LINE_BYTES - 1) },
	{ 0 },
};

const struct field drive_shape[] = {
	{ "socket", ABSENT("vhost-user drives") }, /* first, since such a drive has no path */
	{ "drive_id", ID, REQUIRED },
	{ "path_on_host", PATH, REQUIRED },
	{ "is_root_device", FLAG, REQUIRED },
	{ "is_read_only", FLAG },
	{ "partuuid", ID, .alphabet = "0123456789abcdefABCDEF-" },
	{ "cache_type", WORD("Unsafe", "Writeback") },
	{ "io_engine", WORD("Sync", "Async") },
	{ "rate_limiter", LIMITER },
	{ 0 },
};

const struct field drive_patch_shape[] = {
	{ "drive_id", ID, REQUIRED },
	{ "path_on_host", PATH },
	{ "rate_limiter", LIMITER },
	{ 0 },
};

const struct field interface_shape[] = {
	{ "iface_id", ID, REQUIRED },
	{ "host_dev_name", TAP_NAME, REQUIRED },
	{ "guest_mac", ID },
	{ "mtu", COUNT(68, UINT16_MAX) },
	{ "rx_rate_limiter", LIMITER },
	{ "tx_rate_limiter", LIMITER },
	{ 0 },
};

const struct field interface_patch_shape[] = {
	{ "iface_id", ID, REQUIRED },
	{ "rx_rate_limiter", LIMITER },
	{ "tx_rate_limiter", LIMITER },
	{ 0 },
};

const struct field vsock_shape[] = {
	{ "guest_cid", COUNT(3, UINT32_MAX - 1), REQUIRED },
	{ "uds_path", PATH, REQUIRED },
	{ "vsock_id", TEXT(0, ID_BYTES_MAX) },
	{ 0 },
};

const struct field entropy_shape[] = {
	{ "rate_limiter", LIMITER },
	{ 0 },
};

const struct field balloon_shape[] = {
	{ "amount_mib", COUNT(0, MEMORY_MIB_MAX), REQUIRED },
	{ "deflate_on_oom", FLAG, REQUIRED },
	{ "stats_polling_interval_s", COUNT(0, UINT16_MAX), .is_zero_if_absent = true },
	{ "free_page_hinting", FLAG, .unsupported = FREE_PAGE_HINTING },
	{ "free_page_reporting", FLAG },
	{ 0 },
};

const struct field balloon_patch_shape[] = {
	{ "amount_mib", COUNT(0, MEMORY_MIB_MAX), REQUIRED },
	{ 0 },
};

const struct field statistics_patch_shape[] = {
	{ "stats_polling_interval_s", COUNT(0, UINT16_MAX), REQUIRED },
	{ 0 },
};

const struct field logger_shape[] = {
	{ "log_path", PATH },
	{ "level", WORD("Info", "Off", "Error", "Warning", "Warn", "Debug", "Trace"),
	  .ignores_case = true },
	{ "show_level", FLAG },
	{ "show_log_origin", FLAG },
	{ "module", PATH },
	{ 0 },
};

const struct field metrics_shape[] = {
	{ "metrics_path", PATH, REQUIRED },
	{ "emit_id", FLAG },
	{ "properties", ABSENT("properties of metrics") },
	{ 0 },
};

const struct field serial_shape[] = {
	{ "serial_out_path", PATH },
	{ "rate_limiter", ABSENT("a rate limit on the serial console") },
	{ 0 },
};

const struct field action_shape[] = {
	{ "action_type", WORD("InstanceStart", "SendCtrlAltDel", "FlushMetrics"), REQUIRED },
	{ 0 },
};

const struct field vm_shape[] = {
	{ "state", WORD("Paused", "Resumed"), REQUIRED },
	{ 0 },
};

const struct field snapshot_create_shape[] = {
	{ "snapshot_type", WORD("Full", "Diff"), .unsupported = DIFF_SNAPSHOTS },
	{ "snapshot_path", PATH, REQUIRED },
	{ "mem_file_path", PATH, REQUIRED },
	{ "version", ABSENT("snapshots for another version") },
	{ 0 },
};

static const struct field backend_shape[] = {
	{ "backend_type", WORD("File", "Uffd"), REQUIRED, .unsupported = "userfaultfd (Uffd)" },
	{ "backend_path", PATH, REQUIRED },
	{ 0 },
};

static const struct field network_override_shape[] = {
	{ "iface_id", ID, REQUIRED },
	{ "host_dev_name", TAP_NAME, REQUIRED },
	{ 0 },
};

static const struct field vsock_override_shape[] = {
	{ "uds_path", PATH, REQUIRED },
	{ 0 },
};

const struct field snapshot_load_shape[] = {
	{ "snapshot_path", PATH, REQUIRED },
	{ "mem_file_path", PATH },
	{ "mem_backend", OBJECT(backend_shape) },
	{ "resume_vm", FLAG },
	{ "network_overrides", LIST(network_override_shape) },
	{ "vsock_override", OBJECT(vsock_override_shape) },
	{ "enable_diff_snapshots", FLAG, .unsupported = DIFF_SNAPSHOTS },
	{ "track_dirty_pages", FLAG, .unsupported = DIFF_SNAPSHOTS },
	{ "clock_realtime", FLAG, .unsupported = "moving the guest's clock on" },
	{ "huge_pages", WORD("Snapshot", "None", "Transparent", "2M"), .unsupported = HUGE_PAGES },
	{ 0 },
};

const struct field config_file_shape[] = {
	{ "logger", OBJECT(logger_shape) },
	{ "metrics", OBJECT(metrics_shape) },
	{ "machine-config", OBJECT(machine_shape) },
	{ "boot-source", OBJECT(boot_source_shape), REQUIRED },
	{ "drives", LIST(drive_shape) },
	{ "network-interfaces", LIST(interface_shape) },
	{ "vsock", OBJECT(vsock_shape) },
	{ "entropy", OBJECT(entropy_shape) },
	{ "balloon", OBJECT(balloon_shape) },
	{ "cpu-config", ABSENT(CPU_TEMPLATES) },
	{ "mmds-config", ABSENT(MMDS) },
	{ "pmem", ABSENT(PMEM) },
	{ "memory-hotplug", ABSENT(MEMORY_HOTPLUG) },
	{ 0 },
};
