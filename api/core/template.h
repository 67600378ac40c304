/* A stock template: a kernel, an image, and the scripts that make it ready. */
#pragma once

#include "api/core/machine.h"
#include "api/core/standby.h"
#include "common/stock_names.h"

#define TEMPLATE_BASE "base"
#define TEMPLATE_KEY_BYTES 33

/*
 * Opens its files and keeps them, so that an upgrade cannot mix old and new. ERROR_CONFLICT if its
 * image has not been built.
 */
struct template *template_open(const struct machine_host *host, const struct stock_name *stock,
			       struct error *err);
void template_free(struct template *template);

/* A clone can grow its disk, so all large disks share the snapshot with the usual one. */
struct vm_size template_snapshot_size(const struct vm_size *size);

/* `wanted`, or the nearest that this template can have. */
enum standby template_fit_standby(const struct template *template, enum standby wanted);

/*
 * Names the snapshot that serves VMs of `size`, as hexadecimal digits. The name changes with all
 * that the snapshot depends on: the template's files, the VMM, the host's CPU and its kernel.
 */
void template_key(const struct template *template, const struct vm_size *size, enum standby standby,
		  char key[TEMPLATE_KEY_BYTES]);

const struct machine_host *template_host(const struct template *template);

/* Changes with its image. */
const char *template_image_id(const struct template *template);

/* Puts the kernel and the initramfs in their places for VMM_OP_BOOT. They stay the template's. */
void template_lend_kernel(const struct template *template, struct unix_fds *fds);

#define TEMPLATE_USUAL_SIZE \
	((struct vm_size){ VCPUS_DEFAULT, MEMORY_MIB_DEFAULT, DISK_MIB_DEFAULT })

/* Boots a VM and returns it once its agent answers. */
struct machine *template_boot(const struct template *template, const struct vm_size *size,
			      struct error *err);

/*
 * Boots and warms a VM, and writes its snapshot, durably, into the empty folder `dir_fd`. Adds
 * the CPU time that its VMs took to `cpu_ms`.
 */
bool template_build(const struct template *template, const struct vm_size *size, int dir_fd,
		    int64_t *cpu_ms, struct error *err);

/* The same from `clone`, an unused one of template_snapshot_size(), by starting a standby in it. */
bool template_build_standby(const struct template *template, const struct vm_size *size,
			    enum standby standby, struct machine *clone, int dir_fd,
			    int64_t *cpu_ms, struct error *err);

/*
 * A paused clone of the snapshot in `dir_fd`. ERROR_NOT_FOUND if a file of it is missing, and
 * ERROR_INVALID if the VMM refuses them.
 */
struct machine *template_clone(const struct template *template, const struct vm_size *size,
			       int dir_fd, struct error *err);
