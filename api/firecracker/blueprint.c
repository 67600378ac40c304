#include "api/firecracker/blueprint.h"

#include <stdio.h>
#include <string.h>

#include "api/firecracker/shapes.h"

/* Firecracker's, on which guests that were made for it may count. */
#define MEMORY_MIB_UNLESS_TOLD 128
#define BOOT_ARGS_UNLESS_TOLD \
	"reboot=k panic=1 nomodule 8250.nr_uarts=0 i8042.noaux i8042.nomux i8042.dumbkbd " \
	"swiotlb=noforce"

struct blueprint *blueprint_new(void)
{
	scoped_json *machine =
		json_pack("{s:i, s:i}", "vcpu_count", 1, "mem_size_mib", MEMORY_MIB_UNLESS_TOLD);
	struct blueprint *blueprint = NEW(struct blueprint);
	struct error never;

	blueprint->machine = shape_check(machine_shape, machine, NULL, &never);
	blueprint->kernel_fd = blueprint->initrd_fd = -1;
	return blueprint;
}

static void forget_boot_source(struct blueprint *blueprint)
{
	json_decref(take(blueprint->boot_source));
	close_fd(&blueprint->kernel_fd);
	close_fd(&blueprint->initrd_fd);
}

void blueprint_free(struct blueprint *blueprint)
{
	for (size_t i = 0; i < blueprint->device_count; i++)
		device_free(blueprint->device[i]);
	forget_boot_source(blueprint);
	json_decref(blueprint->machine);
	free(blueprint);
}

static bool balloon_fits(const struct device *device, const json_t *machine, struct error *err)
{
	uint64_t balloon = shape_count(device->settings, "amount_mib");
	uint64_t memory = shape_count(machine, "mem_size_mib");

	return balloon <= memory ||
	       fail_as(err, ERROR_INVALID, "a balloon of %lu MiB does not fit in %lu MiB of memory",
		       balloon, memory);
}

bool blueprint_set_machine(struct blueprint *blueprint, json_t *settings, struct error *err)
{
	for (size_t i = 0; i < blueprint->device_count; i++)
		if (!balloon_fits(blueprint->device[i], settings, err))
			return false;
	json_decref(blueprint->machine);
	blueprint->machine = json_incref(settings);
	blueprint->is_touched = true;
	return true;
}

bool blueprint_set_boot_source(struct blueprint *blueprint, json_t *settings, struct error *err)
{
	const char *initrd_path = json_get_text(settings, "initrd_path");
	scoped_fd int kernel =
		open_image("kernel", json_get_text(settings, "kernel_image_path"), false, err);

	if (kernel < 0)
		return false;

	int initrd = initrd_path ? open_image("initrd", initrd_path, false, err)
				 : open_memory("", 0, err);

	if (initrd < 0)
		return false;
	forget_boot_source(blueprint);
	blueprint->boot_source = json_incref(settings);
	blueprint->kernel_fd = take_fd(&kernel);
	blueprint->initrd_fd = initrd;
	blueprint->is_touched = true;
	return true;
}

static bool is_called(const struct device *device, enum vmm_device_kind kind, const char *id)
{
	return device->kind == kind && (!id || streq(device_id(device), id));
}

/* `device_count` if there is none. */
static size_t place_of(const struct blueprint *blueprint, enum vmm_device_kind kind, const char *id)
{
	size_t place = 0;

	while (place < blueprint->device_count && !is_called(blueprint->device[place], kind, id))
		place++;
	return place;
}

int blueprint_find(const struct blueprint *blueprint, enum vmm_device_kind kind, const char *id,
		   struct error *err)
{
	size_t place = place_of(blueprint, kind, id);

	if (place < blueprint->device_count)
		return (int)place;
	fail_as(err, ERROR_NOT_FOUND, "the VM has no %s%s%s", device_types[kind].noun,
		id ? " called " : "", id ? id : "");
	return -1;
}

static bool get_along(const struct device *device, const struct device *other, struct error *err)
{
	const char *mac = json_get_text(device->settings, "guest_mac");
	const char *other_mac = json_get_text(other->settings, "guest_mac");

	if (device_is_root(device) && device_is_root(other))
		return fail_as(err, ERROR_CONFLICT, "the drive %s is the root device already",
			       device_id(other));
	if (mac && other_mac && strcasecmp(mac, other_mac) == 0)
		return fail_as(err, ERROR_CONFLICT, "the interface %s has the address %s already",
			       device_id(other), mac);
	return true;
}

bool blueprint_has_room(const struct blueprint *blueprint, const struct device *device,
			struct error *err)
{
	size_t place = place_of(blueprint, device->kind, device_id(device));
	struct vmm_device unused;

	if (place == VMM_DEVICES_MAX)
		return fail_as(err, ERROR_TOO_LARGE, "a VM has at most %d devices in all",
			       VMM_DEVICES_MAX);
	for (size_t i = 0; i < blueprint->device_count; i++)
		if (i != place && !get_along(device, blueprint->device[i], err))
			return false;
	return balloon_fits(device, blueprint->machine, err) &&
	       device_describe(device, &unused, err);
}

bool blueprint_set_device(struct blueprint *blueprint, enum vmm_device_kind kind, json_t *settings,
			  struct error *err)
{
	scoped(device) *device = device_new(kind, settings);
	size_t place = place_of(blueprint, kind, device_id(device));

	if (!blueprint_has_room(blueprint, device, err) ||
	    !device_open(device, blueprint->device[place], err))
		return false;
	if (place == blueprint->device_count)
		blueprint->device_count++;
	else
		device_free(blueprint->device[place]);

	/* Linux calls the first drive vda. */
	for (; place > 0 && device_is_root(device); place--)
		blueprint->device[place] = blueprint->device[place - 1];
	blueprint->device[place] = take(device);
	blueprint->is_touched = true;
	return true;
}

struct vm_size blueprint_size(const struct blueprint *blueprint)
{
	return (struct vm_size){
		.vcpus = (uint32_t)shape_count(blueprint->machine, "vcpu_count"),
		.memory_mib = (uint32_t)shape_count(blueprint->machine, "mem_size_mib"),
	};
}

static char *root_args(const struct blueprint *blueprint)
{
	const struct device *first = blueprint->device[0];

	if (!first || !device_is_root(first))
		return xstrdup("");

	const char *partuuid = json_get_text(first->settings, "partuuid");

	return xasprintf(" root=%s%s %s", partuuid ? "PARTUUID=" : "/dev/vda",
			 partuuid ? partuuid : "",
			 shape_flag(first->settings, "is_read_only") ? "ro" : "rw");
}

/* What follows " -- " is for init, so the root goes before that. */
static bool write_command_line(const struct blueprint *blueprint, char *line, struct error *err)
{
	const char *args =
		json_get_text(blueprint->boot_source, "boot_args") ?: BOOT_ARGS_UNLESS_TOLD;
	const char *for_init = strstr(args, " -- ") ?: args + strlen(args);
	scoped_heap char *root = root_args(blueprint);

	return snprintf(line, VMM_COMMAND_LINE_BYTES, "%.*s%s%s", (int)(for_init - args), args,
			root, for_init) < VMM_COMMAND_LINE_BYTES ||
	       fail_as(err, ERROR_TOO_LARGE,
		       "with the root device, \"boot_args\" is longer than %d bytes",
		       VMM_COMMAND_LINE_BYTES - 1);
}

bool blueprint_describe(const struct blueprint *blueprint, struct vmm_description *description,
			struct error *err)
{
	description->device_count = (uint32_t)blueprint->device_count;
	for (size_t i = 0; i < blueprint->device_count; i++)
		if (!device_describe(blueprint->device[i], &description->device[i], err))
			return false;
	return !blueprint->boot_source ||
	       write_command_line(blueprint, description->command_line, err);
}

json_t *blueprint_json(const struct blueprint *blueprint)
{
	json_t *config =
		json_pack("{s:O, s:o}", "machine-config", blueprint->machine, "boot-source",
			  json_incref(blueprint->boot_source) ?: json_object());

	for (const struct device_type *type = device_types;
	     type < device_types + ARRAY_LEN(device_types); type++)
		json_object_set_new(config, type->section,
				    type->id_field ? json_array() : json_null());
	for (size_t i = 0; i < blueprint->device_count; i++) {
		const struct device *device = blueprint->device[i];
		const char *section = device_types[device->kind].section;

		if (device_id(device))
			json_array_append(json_object_get(config, section), device->settings);
		else
			json_object_set(config, section, device->settings);
	}
	return config;
}
