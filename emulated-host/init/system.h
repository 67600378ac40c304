/* The emulated host's kernel and file systems, as PID 1 sets them up. */
#pragma once

#include "common/error.h"
#include "emulated-host/protocol.h"

/* Turns a bare initramfs into a system with KVM, loopback and /state. Call it first. */
bool system_boot(struct error *err);

/* Waits until the relay is connected to the serial port, and returns the port. */
int system_open_link(struct error *err);

/* Mounts share number `index` at `path`, read-only. */
bool system_mount_share(size_t index, const char *path, struct error *err);

/* Links /bin, /lib and the like into /usr, except those that are shares of their own. */
bool system_link_usr(struct error *err);

/* Writes one piece of `file`, whose folder must exist. */
bool system_write_file(const struct host_file *file, const char *bytes, size_t len,
		       struct error *err);

/* Steps the wall clock if the relay's answer proves it wrong. */
void system_correct_clock(const struct host_time *answer);

/* Writes out /state and unmounts it. That can take long. */
bool system_unmount_state(struct error *err);
