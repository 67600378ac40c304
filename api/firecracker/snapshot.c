#include "api/firecracker/snapshot.h"

#include <stdio.h>
#include <sys/stat.h>

#include "api/firecracker/bounds.h"
#include "api/firecracker/draft.h"
#include "api/firecracker/shapes.h"
#include "api/firecracker/snapshot_file.h"

/* Ends the memory file and is named in the other, since memory of another moment would be ruin. */
struct tally {
	char text[33];
};

static bool add_tally(int memory_fd, struct tally *tally, struct error *err)
{
	off_t end = lseek(memory_fd, 0, SEEK_END);
	uint64_t random[2];

	random_fill(random, sizeof(random));
	snprintf(tally->text, sizeof(tally->text), "%016lx%016lx", random[0], random[1]);
	return io_pwrite(memory_fd, tally, sizeof(*tally), (uint64_t)end, err);
}

static bool check_tally(int memory_fd, const char *path, const json_t *packed, struct error *err)
{
	off_t at = lseek(memory_fd, -(off_t)sizeof(struct tally), SEEK_END);
	struct tally tally = { 0 };

	return (at >= 0 && io_pread(memory_fd, &tally, sizeof(tally) - 1, (uint64_t)at, err) &&
		shape_says(packed, "tally", tally.text)) ||
	       fail_as(err, ERROR_INVALID, "%.600s is cut short, or is another snapshot's memory",
		       path);
}

/* Unlike a config file, this keeps the order of all devices, which is their place on the bus. */
static json_t *pack_blueprint(const struct blueprint *blueprint, const struct tally *tally)
{
	json_t *devices = json_array();

	for (size_t i = 0; i < blueprint->device_count; i++)
		json_array_append_new(devices,
				      json_pack("{s:i, s:O}", "kind", blueprint->device[i]->kind,
						"settings", blueprint->device[i]->settings));
	return json_pack("{s:O, s:o, s:s}", "machine", blueprint->machine, "devices", devices,
			 "tally", tally->text);
}

static const struct field packed_device_shape[] = {
	{ "kind", .kind = FIELD_COUNT, .max = VMM_DEVICE_KIND_COUNT - 1, .is_required = true },
	{ "settings", .kind = FIELD_OBJECT, .is_required = true },
	{ 0 },
};

static const struct field packed_shape[] = {
	{ "machine", .kind = FIELD_OBJECT, .shape = machine_shape, .is_required = true },
	{ "devices", .kind = FIELD_LIST, .shape = packed_device_shape, .max = VMM_DEVICES_MAX },
	{ "tally", .kind = FIELD_TEXT, .max = sizeof(struct tally) },
	{ 0 },
};

static bool is_file(int fd, const struct stat *file)
{
	struct stat info;

	return fd >= 0 && fstat(fd, &info) == 0 && info.st_dev == file->st_dev &&
	       info.st_ino == file->st_ino;
}

static struct draft *draft_unless_used(const struct blueprint *blueprint, const char *path,
				       struct error *err)
{
	struct stat file = { 0 };

	stat(path, &file);

	bool is_used = is_file(blueprint->kernel_fd, &file) || is_file(blueprint->initrd_fd, &file);

	for (size_t i = 0; i < blueprint->device_count; i++)
		is_used |= is_file(blueprint->device[i]->fd, &file);
	if (!is_used)
		return draft_new(path, err);
	fail_as(err, ERROR_INVALID, "%.600s is the VM's kernel, its initrd or a drive", path);
	return NULL;
}

/* The saved guest believes that its writes are on them. */
static bool sync_drives(const struct blueprint *blueprint, struct error *err)
{
	for (size_t i = 0; i < blueprint->device_count; i++) {
		const struct device *device = blueprint->device[i];

		if (device->kind == VMM_DEVICE_DRIVE &&
		    !shape_flag(device->settings, "is_read_only") && !sync_image(device->fd, err))
			return fail_context(err, "cannot sync the drive %s", device_id(device));
	}
	return true;
}

static bool dump(const struct instance *instance, int snapshot_fd, int memory_fd, struct error *err)
{
	scoped_fd int state_fd = open_memory("", 0, err);
	scoped_buf state = { 0 };
	struct vmm_call call = {
		.request.op = VMM_OP_DUMP,
		.fds = { VMM_DUMP_FDS,
			 { [VMM_FD_DUMPED_STATE] = state_fd, [VMM_FD_DUMPED_MEMORY] = memory_fd } },
	};
	struct tally tally;

	if (state_fd < 0 || !vmm_call(instance->vmm, &call, err) ||
	    !add_tally(memory_fd, &tally, err))
		return false;

	scoped_json *packed = pack_blueprint(instance->blueprint, &tally);

	lseek(state_fd, 0, SEEK_SET);
	return io_read_rest(state_fd, SNAPSHOT_FILE_BYTES_MAX / 2, &state, err) &&
	       snapshot_file_write(snapshot_fd, packed, &state, err);
}

bool snapshot_create(struct instance *instance, const json_t *request, struct error *err)
{
	const struct blueprint *blueprint = instance->blueprint;
	scoped(draft) *memory =
		draft_unless_used(blueprint, json_get_text(request, "mem_file_path"), err);
	scoped(draft) *snapshot =
		memory ? draft_unless_used(blueprint, json_get_text(request, "snapshot_path"), err)
		       : NULL;

	return (snapshot && dump(instance, snapshot->fd, memory->fd, err) &&
		sync_drives(blueprint, err) && draft_publish_pair(memory, snapshot, err)) ||
	       fail_context(err, "cannot create the snapshot");
}

/* What `request` changes in a saved device, or NULL. */
static json_t *override_of(const json_t *request, enum vmm_device_kind kind, const json_t *settings)
{
	json_t *override;
	size_t i;

	if (kind == VMM_DEVICE_VSOCK)
		return shape_member(request, "vsock_override");
	json_array_foreach(shape_member(request, "network_overrides"), i, override)
		if (shape_says(override, "iface_id", json_get_text(settings, "iface_id")))
			return override;
	return NULL;
}

static bool overrides_apply(const struct blueprint *blueprint, const json_t *request,
			    struct error *err)
{
	json_t *override;
	size_t i;

	json_array_foreach(shape_member(request, "network_overrides"), i, override)
		if (blueprint_find(blueprint, VMM_DEVICE_TAP, json_get_text(override, "iface_id"),
				   err) < 0)
			return false;
	return !shape_member(request, "vsock_override") ||
	       blueprint_find(blueprint, VMM_DEVICE_VSOCK, NULL, err) >= 0;
}

static bool unpack_device(struct blueprint *blueprint, const json_t *packed, const json_t *request,
			  struct error *err)
{
	enum vmm_device_kind kind = (enum vmm_device_kind)shape_count(packed, "kind");
	json_t *saved = shape_member(packed, "settings");
	scoped_json *merged = shape_merged(saved, override_of(request, kind, saved));
	scoped_json *settings = shape_check(device_types[kind].shape, merged, NULL, err);

	return settings && blueprint_set_device(blueprint, kind, settings, err);
}

static bool unpack_blueprint(struct blueprint *blueprint, const json_t *packed,
			     const json_t *request, struct error *err)
{
	json_t *device;
	size_t i;

	if (!blueprint_set_machine(blueprint, shape_member(packed, "machine"), err))
		return false;
	json_array_foreach(shape_member(packed, "devices"), i, device)
		if (!unpack_device(blueprint, device, request, err))
			return false;
	return overrides_apply(blueprint, request, err);
}

static bool load(struct instance *instance, const json_t *request, const char *memory_path,
		 struct error *err)
{
	scoped(blueprint) *blueprint = blueprint_new();
	scoped_buf state = { 0 };
	scoped_json *saved =
		snapshot_file_read(json_get_text(request, "snapshot_path"), &state, err);
	scoped_json *packed = saved ? shape_check(packed_shape, saved, NULL, err) : NULL;
	scoped_fd int memory_fd = packed ? open_image("memory file", memory_path, false, err) : -1;

	if (memory_fd < 0 || !check_tally(memory_fd, memory_path, packed, err) ||
	    !unpack_blueprint(blueprint, packed, request, err))
		return false;

	scoped_fd int state_fd = open_memory(state.data, state.len, err);

	return state_fd >= 0 && instance_load(instance, &blueprint, state_fd, memory_fd,
					      shape_flag(request, "resume_vm"), err);
}

bool snapshot_load(struct instance *instance, const json_t *request, struct error *err)
{
	const char *path = json_get_text(request, "mem_file_path");
	const char *backend = json_get_text(shape_member(request, "mem_backend"), "backend_path");

	if (!path == !backend)
		return fail_as(err, ERROR_INVALID,
			       "give exactly one of \"mem_backend\" and \"mem_file_path\"");
	if (instance->blueprint->is_touched)
		return fail_as(err, ERROR_CONFLICT,
			       "a snapshot can be loaded only before the machine, the boot source "
			       "or any device is set; start a new process");
	return load(instance, request, path ?: backend, err) ||
	       fail_context(err, "cannot load the snapshot");
}
