#include "api/firecracker/device.h"

#include <fnmatch.h>
#include <net/ethernet.h>
#include <netinet/ether.h>
#include <string.h>

#include "api/firecracker/shapes.h"

#define OCTET "[[:xdigit:]][[:xdigit:]]"
#define MAC_PATTERN OCTET ":" OCTET ":" OCTET ":" OCTET ":" OCTET ":" OCTET

const struct device_type device_types[VMM_DEVICE_KIND_COUNT] = {
	[VMM_DEVICE_DRIVE] = { "drives", "drive", "drive_id", drive_shape },
	[VMM_DEVICE_TAP] = { "network-interfaces", "network interface", "iface_id",
			     interface_shape },
	[VMM_DEVICE_VSOCK] = { "vsock", "vsock device", NULL, vsock_shape },
	[VMM_DEVICE_ENTROPY] = { "entropy", "entropy device", NULL, entropy_shape },
	[VMM_DEVICE_BALLOON] = { "balloon", "balloon", NULL, balloon_shape },
};

struct device *device_new(enum vmm_device_kind kind, json_t *settings)
{
	struct device *device = NEW(struct device);

	*device = (struct device){ .kind = kind, .settings = json_incref(settings), .fd = -1 };
	return device;
}

void device_free(struct device *device)
{
	if (device->door)
		socket_file_close(device->door);
	close_fd(&device->fd);
	json_decref(device->settings);
	free(device);
}

static bool open_drive(struct device *drive, struct error *err)
{
	drive->fd = open_image("drive", json_get_text(drive->settings, "path_on_host"),
			       !shape_flag(drive->settings, "is_read_only"), err);
	return drive->fd >= 0;
}

static bool open_interface(struct device *interface, struct device *replaced, struct error *err)
{
	const char *name = json_get_text(interface->settings, "host_dev_name");
	bool is_same = replaced && shape_says(replaced->settings, "host_dev_name", name);

	interface->fd = is_same ? take_fd(&replaced->fd) : open_tap(name, err);
	return interface->fd >= 0;
}

static bool open_vsock(struct device *vsock, struct device *replaced, struct error *err)
{
	const char *path = json_get_text(vsock->settings, "uds_path");
	bool is_same = replaced && shape_says(replaced->settings, "uds_path", path);

	vsock->door = is_same ? take(replaced->door) : socket_file_open(path, err);
	return vsock->door != NULL;
}

bool device_open(struct device *device, struct device *replaced, struct error *err)
{
	switch (device->kind) {
	case VMM_DEVICE_DRIVE:
		return open_drive(device, err);
	case VMM_DEVICE_TAP:
		return open_interface(device, replaced, err);
	case VMM_DEVICE_VSOCK:
		return open_vsock(device, replaced, err);
	default:
		return true;
	}
}

const char *device_id(const struct device *device)
{
	const char *field = device_types[device->kind].id_field;

	return field ? json_get_text(device->settings, field) : NULL;
}

bool device_is_root(const struct device *device)
{
	return shape_flag(device->settings, "is_root_device");
}

static struct vmm_bucket bucket_of(const json_t *bucket)
{
	return (struct vmm_bucket){
		.size = shape_count(bucket, "size"),
		.one_time_burst = shape_count(bucket, "one_time_burst"),
		.refill_ms = shape_count(bucket, "refill_time"),
	};
}

static struct vmm_limit limit_of(const json_t *settings, const char *name)
{
	const json_t *limiter = shape_member(settings, name);

	return (struct vmm_limit){ bucket_of(shape_member(limiter, "bandwidth")),
				   bucket_of(shape_member(limiter, "ops")) };
}

static void describe_drive(const struct device *device, struct vmm_drive *drive)
{
	const char *id = device_id(device);

	drive->is_read_only = shape_flag(device->settings, "is_read_only");
	drive->has_cache = shape_says(device->settings, "cache_type", "Writeback");
	memcpy(drive->serial, id, strnlen(id, sizeof(drive->serial)));
}

static bool describe_interface(const json_t *settings, struct vmm_device *description,
			       struct error *err)
{
	const char *mac = json_get_text(settings, "guest_mac");
	struct ether_addr address = { 0 };

	if (mac && (fnmatch(MAC_PATTERN, mac, 0) != 0 || !ether_aton_r(mac, &address)))
		return fail_as(err, ERROR_INVALID,
			       "\"guest_mac\" must look like 06:00:ac:10:00:02");
	memcpy(description->tap.mac, &address, sizeof(address));
	description->tap.mtu = (uint16_t)shape_count(settings, "mtu");
	description->limit = limit_of(settings, "tx_rate_limiter");
	description->receive_limit = limit_of(settings, "rx_rate_limiter");
	return true;
}

static struct vmm_balloon balloon_of(const json_t *settings)
{
	return (struct vmm_balloon){
		.target_mib = (uint32_t)shape_count(settings, "amount_mib"),
		.deflates_on_oom = shape_flag(settings, "deflate_on_oom"),
		.reports_free_pages = shape_flag(settings, "free_page_reporting"),
		.statistics_seconds = (uint32_t)shape_count(settings, "stats_polling_interval_s"),
	};
}

bool device_describe(const struct device *device, struct vmm_device *description, struct error *err)
{
	memset(description, 0, sizeof(*description)); /* its padding goes to the VMM too */
	description->kind = device->kind;
	description->limit = limit_of(device->settings, "rate_limiter");
	if (device->kind == VMM_DEVICE_DRIVE)
		describe_drive(device, &description->drive);
	else if (device->kind == VMM_DEVICE_VSOCK)
		description->guest_cid = (uint32_t)shape_count(device->settings, "guest_cid");
	else if (device->kind == VMM_DEVICE_BALLOON)
		description->balloon = balloon_of(device->settings);
	return device->kind != VMM_DEVICE_TAP ||
	       describe_interface(device->settings, description, err);
}

json_t *device_patched(const struct device *device, json_t *patch)
{
	json_t *settings = json_copy(device->settings), *value;
	const char *name;

	json_object_foreach(patch, name, value) {
		json_t *old = shape_member(settings, name);

		if (json_is_object(old))
			json_object_set_new(settings, name, shape_merged(old, value));
		else if (!json_is_null(value))
			json_object_set(settings, name, value);
	}
	return settings;
}
