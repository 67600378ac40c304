/*
 * How machines pass from one daemon to the next.
 *
 * A lasting machine has two entries in run/: its socket, and a mark that names its process. The
 * mark is made first, so whatever outlives a daemon can be found and, if nobody wants it, killed.
 */
#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "api/core/machine_private.h"
#include "common/paths.h"

/* A daemon that starts waits for each VMM in turn. */
#define ADOPTION_TIMEOUT SECONDS(10)

/* A mark's name ends with the folder's inode, so that a copy of the home has no say over the VM. */
static bool list_leftovers(struct machine_host *host, struct error *err)
{
	scoped_heap struct dirent **entries = NULL;
	struct stat dir;
	int count =
		stat(host->run_dir, &dir) < 0 ? -1 : scandir(host->run_dir, &entries, NULL, NULL);

	if (count < 0)
		return fail_errno(err, "cannot list %s", host->run_dir);
	host->mark_suffix = xasprintf(".%lx.process", dir.st_ino);
	host->leftovers = json_object();
	for (int i = 0; i < count; i++) {
		scoped_heap struct dirent *entry = entries[i];

		if (entry->d_name[0] != '.')
			json_object_set_new(host->leftovers, entry->d_name, json_null());
	}
	return true;
}

bool machine_host_open(struct machine_host *host, const char *home,
		       const struct jail_settings *jail, const struct disk_rates *disk_rates,
		       struct error *err)
{
	scoped_heap char *depot_dir = xasprintf("%s/checkpoints", home);
	scoped_heap char *vmm_path = path_of_program("mayfly-vmm");

	if (stat(vmm_path, &host->vmm_file) < 0)
		return fail_errno(err, "cannot find %s, which `make` builds", vmm_path);
	host->run_dir = xasprintf("%s/run", home);
	host->disk_rates = *disk_rates;
	if (!path_make_dirs(host->run_dir, 0700, err) || !list_leftovers(host, err))
		return false;
	host->depot = depot_open(depot_dir, err);
	host->launcher = host->depot ? launcher_start(jail, err) : NULL;
	host->supervisor = host->launcher ? supervisor_start(err) : NULL;
	return host->supervisor != NULL;
}

static struct ward *find_ward(const struct machine_host *host, const char *mark_path,
			      struct error *err)
{
	struct process_name name;
	struct vmm_process process;

	if (!process_name_read(&name, mark_path, err) ||
	    !launcher_spare(host->launcher, &name, &process, err))
		return NULL;
	return supervisor_adopt(host->supervisor, &process);
}

void machine_host_sweep(struct machine_host *host)
{
	scoped_json *leftovers = take(host->leftovers);
	struct error ignored;
	const char *name;
	json_t *nothing;

	json_object_foreach(leftovers, name, nothing) {
		scoped_heap char *path = xasprintf("%s/%s", host->run_dir, name);
		struct ward *stray =
			ends_with(name, host->mark_suffix) ? find_ward(host, path, &ignored) : NULL;

		if (stray)
			ward_release(stray);
		unlink(path);
	}
	depot_sweep(host->depot);
}

void machine_host_close(struct machine_host *host)
{
	if (host->supervisor)
		supervisor_stop(host->supervisor);
	if (host->launcher)
		launcher_stop(host->launcher);
	if (host->depot)
		depot_close(host->depot);
	json_decref(host->leftovers);
	free(host->mark_suffix);
	free(host->run_dir);
	*host = (struct machine_host){ 0 };
}

static void name_mark(struct machine *machine)
{
	if (!machine->mark_path)
		machine->mark_path =
			xasprintf("%s%s", machine->socket_path, machine->host->mark_suffix);
}

static bool become_owner(struct machine *machine, int64_t timeout, struct error *err)
{
	struct vmm_request request = { .op = VMM_OP_ADOPT };
	scoped_fd int sock = machine_send(machine, request, NULL, err);
	struct vmm_reply reply;

	if (!machine_await(sock, timeout, &reply, err))
		return fail(err, "%s", err->message);
	close_fd(&machine->owner_sock);
	machine->owner_sock = take_fd(&sock);
	return true;
}

bool machine_make_lasting(struct machine *machine, struct error *err)
{
	struct process_name name;

	name_mark(machine);
	return machine_pin(machine, err) &&
	       process_name_of(ward_process(machine->ward)->pid, &name, err) &&
	       process_name_write(&name, machine->mark_path, err) &&
	       launcher_spare(machine->host->launcher, &name, NULL, err) &&
	       become_owner(machine, MACHINE_ANSWER_TIMEOUT, err);
}

json_t *machine_describe(const struct machine *machine)
{
	json_t *description = footing_describe(&machine->footing);

	json_object_set_new(description, "socket", json_string(basename(machine->socket_path)));
	return description;
}

struct machine *machine_adopt(struct machine_host *host, struct tenant *tenant,
			      const json_t *description, struct error *err)
{
	const char *name = json_get_text(description, "socket");

	if (!name || json_object_del(host->leftovers, name) < 0) {
		fail_as(err, ERROR_NOT_FOUND, "the VM has ended");
		return NULL;
	}

	scoped(machine) *machine = machine_new(host, name);

	name_mark(machine);
	json_object_del(host->leftovers, basename(machine->mark_path));
	machine->ward = find_ward(host, machine->mark_path, err);
	if (machine->ward &&
	    footing_claim(&machine->footing, host->depot, tenant, description, err)) {
		ward_signal(machine->ward, SIGCONT);
		if (become_owner(machine, ADOPTION_TIMEOUT, err))
			return take(machine);
		err->kind = ERROR_NOT_FOUND; /* it is killed, and the daemon starts all the same */
	}
	if (err->kind == ERROR_NOT_FOUND)
		fail_as(err, ERROR_NOT_FOUND, "the VM has ended");
	else if (err->kind != ERROR_DAMAGED)
		machine_leave(take(machine)); /* for a daemon that has better luck */
	return NULL;
}
