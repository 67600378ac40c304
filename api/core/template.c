#include "api/core/template.h"

#include <fcntl.h>
#include <sodium.h>

#include "api/checkpoint/depot.h"
#include "api/core/agent_client.h"
#include "api/core/fingerprint.h"
#include "common/log.h"
#include "common/paths.h"

#define BUILD_TIMEOUT MINUTES(5)
#define SCRIPT_BYTES_MAX KiB(64)
#define CONSOLE_QUOTED_BYTES 600

enum asset { IMAGE, KERNEL, INITRAMFS, SCRATCH, ASSET_COUNT };

/* The image's is the template's own. */
static const char *const asset_names[ASSET_COUNT] = {
	[KERNEL] = "vmlinux",
	[INITRAMFS] = "initramfs.cpio",
	[SCRATCH] = "scratch.ext4",
};

/* Each is NAME.sh followed by NAME-TEMPLATE.sh. What START leaves running is in the snapshot. */
enum script { WARM_UP, START, TRIAL, SCRIPT_COUNT };

static const struct {
	const char *name;
	bool is_common; /* there is a NAME.sh */
} scripts[SCRIPT_COUNT] = {
	[WARM_UP] = { "warm-up", true },
	[START] = { "start", false },
	[TRIAL] = { "trial", true },
};

enum part { PART_STATE, PART_MEMORY, PART_SCRATCH, PART_WORKING_SET, PART_COUNT };

static const char *const part_names[PART_COUNT] = { "state", "memory", "scratch", "working-set" };

struct template
{
	const struct machine_host *host;
	struct unix_fds assets;
	struct buf script[SCRIPT_COUNT];
	struct buf standby_trial[STANDBY_COUNT];
	bool has_pandas;
	struct buf fingerprint;
	const char *image_id;
};

DEFINE_SCOPED(template, template_free);

/* ERROR_NOT_FOUND if it is missing. */
static int open_file(struct template *template, const char *name, struct error *err)
{
	scoped_heap char *path = path_of_asset(name);
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat info;

	if (fd < 0 || fstat(fd, &info) < 0) {
		fail_errno(err, "cannot open %s, which `make` builds", path);
		err->kind = errno == ENOENT ? ERROR_NOT_FOUND : err->kind;
		return -1;
	}
	fingerprint_add_file(&template->fingerprint, &info);
	return take_fd(&fd);
}

static bool open_asset(struct template *template, const struct stock_name *stock, enum asset asset,
		       struct error *err)
{
	scoped_heap char *image = xasprintf("%s.erofs", stock->image);
	int fd = open_file(template, asset_names[asset] ?: image, err);

	if (fd >= 0) {
		template->assets.fd[template->assets.count++] = fd;
		return true;
	}
	if (err->kind != ERROR_NOT_FOUND || asset != IMAGE || streq(stock->name, TEMPLATE_BASE))
		return fail(err, "%s", err->message);
	return fail_as(err, ERROR_CONFLICT,
		       "the stock template \"%s\" has not been built; on the daemon's machine, run "
		       "`mayfly template build %s`",
		       stock->name, stock->name);
}

static bool read_script(struct template *template, const char *name, struct buf *script,
			struct error *err)
{
	scoped_fd int fd = open_file(template, name, err);

	return fd >= 0 && io_read_rest(fd, SCRIPT_BYTES_MAX, script, err);
}

/* `own` is the template's name for its own part, which need not exist, and else NULL. */
static bool add_script(struct template *template, enum script script, const char *own,
		       struct error *err)
{
	scoped_heap char *name =
		xasprintf("%s%s%s.sh", scripts[script].name, own ? "-" : "", own ?: "");
	struct error problem;

	return read_script(template, name, &template->script[script], &problem) ||
	       (own && problem.kind == ERROR_NOT_FOUND) || fail(err, "%s", problem.message);
}

struct template *template_open(const struct machine_host *host, const struct stock_name *stock,
			       struct error *err)
{
	scoped(template) *template = NEW(struct template);
	const int *asset = template->assets.fd;

	template->host = host;
	fingerprint_add_file(&template->fingerprint, &host->vmm_file);
	fingerprint_add_host(&template->fingerprint);
	for (enum asset i = 0; i < ASSET_COUNT; i++)
		if (!open_asset(template, stock, i, err))
			return NULL;
	for (enum script i = 0; i < SCRIPT_COUNT; i++)
		if ((scripts[i].is_common && !add_script(template, i, NULL, err)) ||
		    !add_script(template, i, stock->name, err))
			return NULL;
	for (enum standby i = STANDBY_NONE + 1; i < STANDBY_COUNT; i++)
		if (!read_script(template, standby_kinds[i].trial, &template->standby_trial[i],
				 err))
			return NULL;
	template->has_pandas = stock->has_pandas;
	template->image_id = depot_add_image(host->depot, asset[IMAGE], err);
	return template->image_id ? take(template) : NULL;
}

void template_free(struct template *template)
{
	unix_fds_close(&template->assets);
	for (enum script i = 0; i < SCRIPT_COUNT; i++)
		buf_release(&template->script[i]);
	for (enum standby i = 0; i < STANDBY_COUNT; i++)
		buf_release(&template->standby_trial[i]);
	buf_release(&template->fingerprint);
	free(template);
}

const struct machine_host *template_host(const struct template *template)
{
	return template->host;
}

const char *template_image_id(const struct template *template)
{
	return template->image_id;
}

void template_lend_kernel(const struct template *template, struct unix_fds *fds)
{
	fds->fd[VMM_FD_KERNEL] = template->assets.fd[KERNEL];
	fds->fd[VMM_FD_INITRAMFS] = template->assets.fd[INITRAMFS];
}

struct vm_size template_snapshot_size(const struct vm_size *size)
{
	return (struct vm_size){ size->vcpus, size->memory_mib,
				 MIN(size->disk_mib, DISK_MIB_DEFAULT) };
}

/* What a start script leaves running is for sandboxes, which have no use for a standby. */
enum standby template_fit_standby(const struct template *template, enum standby wanted)
{
	if (template->script[START].data)
		return STANDBY_NONE;
	return wanted == STANDBY_PANDAS && !template->has_pandas ? STANDBY_PYTHON : wanted;
}

void template_key(const struct template *template, const struct vm_size *size, enum standby standby,
		  char key[TEMPLATE_KEY_BYTES])
{
	struct vm_size own = template_snapshot_size(size);
	uint8_t digest[TEMPLATE_KEY_BYTES / 2];
	crypto_generichash_state hash;

	crypto_generichash_init(&hash, NULL, 0, sizeof(digest));
	crypto_generichash_update(&hash, (uint8_t *)&own, sizeof(own));
	crypto_generichash_update(&hash, (uint8_t *)&standby, sizeof(standby));
	crypto_generichash_update(&hash, (uint8_t *)template->fingerprint.data,
				  template->fingerprint.len);
	crypto_generichash_final(&hash, digest, sizeof(digest));
	sodium_bin2hex(key, TEMPLATE_KEY_BYTES, digest, sizeof(digest));
}

/* If the VM has ended, that says more than the closed stream which showed it. */
static bool fail_in_guest(const struct machine *machine, const char *stage, struct error *err)
{
	struct vmm_report report;

	if (!machine_has_ended(machine, WAIT_FOR(100), &report))
		return fail(err, "%s: %s", stage, err->message);

	uint32_t quoted = MIN(report.console_len, CONSOLE_QUOTED_BYTES);

	return fail(err, "%s: %s\n%.*s", stage, report.message, (int)quoted,
		    report.console + report.console_len - quoted);
}

struct machine *template_boot(const struct template *template, const struct vm_size *size,
			      struct error *err)
{
	const int *asset = template->assets.fd;
	struct unix_fds fds = {
		.count = VMM_BOOT_FDS,
		.fd = { [VMM_FD_IMAGE] = asset[IMAGE],
			[VMM_FD_SCRATCH_BASE] = asset[SCRATCH],
			[VMM_FD_KERNEL] = asset[KERNEL],
			[VMM_FD_INITRAMFS] = asset[INITRAMFS] },
	};
	scoped(machine) *machine = machine_start(template->host, VMM_OP_BOOT, size, fds, err);
	struct wait wait = WAIT_FOR(BUILD_TIMEOUT);

	if (!machine)
		return NULL;
	if (machine_run(machine, wait.deadline, err) && agent_await(machine, wait, err))
		return take(machine);
	fail_in_guest(machine, "the guest did not boot", err);
	return NULL;
}

static bool open_parts(int dir_fd, int flags, struct unix_fds *parts, struct error *err)
{
	for (size_t i = 0; i < PART_COUNT; i++) {
		int fd = openat(dir_fd, part_names[i], flags | O_CLOEXEC, 0600);

		if (fd < 0) {
			fail_errno(err, "cannot open a snapshot's %s", part_names[i]);
			err->kind = errno == ENOENT ? ERROR_NOT_FOUND : err->kind;
			return false;
		}
		parts->fd[parts->count++] = fd;
	}
	return true;
}

struct machine *template_clone(const struct template *template, const struct vm_size *size,
			       int dir_fd, struct error *err)
{
	scoped_fds parts = { 0 };

	if (!open_parts(dir_fd, O_RDONLY, &parts, err))
		return NULL;

	struct unix_fds fds = {
		.count = VMM_RESTORE_FDS,
		.fd = { [VMM_FD_IMAGE] = template->assets.fd[IMAGE],
			[VMM_FD_SCRATCH_BASE] = parts.fd[PART_SCRATCH],
			[VMM_FD_STATE] = parts.fd[PART_STATE],
			[VMM_FD_MEMORY] = parts.fd[PART_MEMORY],
			[VMM_FD_WORKING_SET] = parts.fd[PART_WORKING_SET] },
	};

	return machine_start(template->host, VMM_OP_RESTORE, size, fds, err);
}

/* The trial also proves that the snapshot works, before anybody depends on it. */
static bool save_working_set(const struct template *template, const struct vm_size *size,
			     enum standby standby, int dir_fd, int fd, int64_t *cpu_ms,
			     struct error *err)
{
	const struct standby_kind *kind = &standby_kinds[standby];
	scoped(machine) *clone = template_clone(template, size, dir_fd, err);
	scoped_json *argv = standby ? json_pack("[sss]", kind->interpreter, kind->code_option,
						buf_text(&template->standby_trial[standby]))
				    : agent_script_argv(buf_text(&template->script[TRIAL]));
	struct wait wait = WAIT_FOR(BUILD_TIMEOUT);

	if (!clone)
		return false;
	if (!machine_run(clone, wait.deadline, err) || !agent_rehearse_network(clone, wait, err) ||
	    !agent_run(clone, size, take(argv), wait, err))
		return fail_in_guest(clone, "a clone failed its trial", err);
	*cpu_ms += machine_cpu_ms(clone);
	return machine_save_working_set(clone, fd, err);
}

static bool save(const struct template *template, const struct vm_size *size, enum standby standby,
		 struct machine *ready, int dir_fd, int64_t *cpu_ms, struct error *err)
{
	scoped_fds parts = { 0 };

	if (!open_parts(dir_fd, O_WRONLY | O_CREAT | O_EXCL, &parts, err))
		return false;

	struct unix_fds fds = {
		.count = VMM_SNAPSHOT_FDS,
		.fd = { [VMM_FD_NEW_STATE] = parts.fd[PART_STATE],
			[VMM_FD_NEW_MEMORY] = parts.fd[PART_MEMORY],
			[VMM_FD_NEW_SCRATCH] = parts.fd[PART_SCRATCH] },
	};

	*cpu_ms += machine_cpu_ms(ready);
	if (!machine_snapshot(ready, &fds, err))
		return false;
	machine_kill(ready);
	if (!save_working_set(template, size, standby, dir_fd, parts.fd[PART_WORKING_SET], cpu_ms,
			      err))
		return false;
	for (size_t i = 0; i < parts.count; i++)
		if (fsync(parts.fd[i]) < 0)
			return fail_errno(err, "cannot write a snapshot's %s", part_names[i]);
	return true;
}

bool template_build(const struct template *template, const struct vm_size *size, int dir_fd,
		    int64_t *cpu_ms, struct error *err)
{
	struct vm_size own = template_snapshot_size(size);
	scoped(machine) *machine = template_boot(template, &own, err);
	const char *start = template->script[START].data;

	if (!machine)
		return false;
	if (!agent_run(machine, &own, agent_script_argv(buf_text(&template->script[WARM_UP])),
		       WAIT_FOR(BUILD_TIMEOUT), err) ||
	    (start && !agent_start_script(machine, start, WAIT_FOR(BUILD_TIMEOUT), err)))
		return fail_in_guest(machine, "the guest did not warm up", err);
	return save(template, &own, STANDBY_NONE, machine, dir_fd, cpu_ms, err);
}

/* A guest that cannot start one, as for want of memory, still serves. It starts each run afresh. */
bool template_build_standby(const struct template *template, const struct vm_size *size,
			    enum standby standby, struct machine *clone, int dir_fd,
			    int64_t *cpu_ms, struct error *err)
{
	const char *name = standby_kinds[standby].name;
	struct vm_size own = template_snapshot_size(size);
	struct wait wait = WAIT_FOR(BUILD_TIMEOUT);

	if (!machine_run(clone, wait.deadline, err))
		return fail_in_guest(clone, "a clone did not start", err);
	if (!agent_start_standby(clone, &own, name, wait, err)) {
		if (err->kind != ERROR_GUEST)
			return fail_in_guest(clone, "a standby did not start", err);
		log_line("VMs of %u MiB get no pre-started %s: %s", own.memory_mib, name,
			 err->message);
	}
	return save(template, &own, standby, clone, dir_fd, cpu_ms, err);
}
