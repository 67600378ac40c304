#include "vmm/operations.h"

#include <stdio.h>

/* Those that cannot fail, or need less than all three. */
#define UNUSED __attribute__((unused))

/* A sandbox's first command mostly follows at once, and is what its working set is for. */
#define FIRST_WORK_TIME SECONDS(2)

static const void *body_of(const struct exchange *call)
{
	return call->body.data;
}

static bool do_boot(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_boot(tenure->vm, &call->request, call->fds.fd, err);
}

static bool do_restore(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_restore(tenure->vm, &call->request, call->fds.fd, err);
}

static bool do_resume(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_resume(tenure->vm, &call->request, call->fds.fd, err);
}

static bool do_run(struct tenure *tenure, struct exchange *call, struct error *err UNUSED)
{
	tenure->deadline = call->request.deadline;
	tenure->only_stop = call->request.only_stop;
	vm_run(tenure->vm);
	return true;
}

static bool do_connect(struct tenure *tenure, struct exchange *call, struct error *err UNUSED)
{
	vm_connect(tenure->vm, take_fd(call->socket), call->request.port, call->request.for_client);
	return true;
}

static bool do_snapshot(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_snapshot(tenure->vm, call->fds.fd, err);
}

static bool do_working_set(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_save_working_set(tenure->vm, call->fds.fd[0], err);
}

static bool do_save(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_save(tenure->vm, &call->request, call->fds.fd, &call->reply.layers_kept, err);
}

/* control.c then makes the connection the owner's. */
static bool do_adopt(struct tenure *tenure, struct exchange *call UNUSED, struct error *err UNUSED)
{
	tenure->is_lasting = true;
	tenure->thrifty_at = now_ms() + FIRST_WORK_TIME;
	return true;
}

static bool do_link(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_link(tenure->vm, take_fd(call->fds.fd), err);
}

static bool do_counters(struct tenure *tenure, struct exchange *call, struct error *err UNUSED)
{
	struct vmm_counters counters = { 0 };

	vm_count(tenure->vm, &counters);
	counters.console_len = ending_console_tail(tenure->ending, counters.console);
	buf_add(&call->answer, &counters, sizeof(counters));
	return true;
}

static bool do_pause(struct tenure *tenure, struct exchange *call UNUSED, struct error *err UNUSED)
{
	vm_pause(tenure->vm);
	return true;
}

static bool do_boot_described(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_boot_described(tenure->vm, &call->request.size, body_of(call), &call->fds, err);
}

static bool do_load_described(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_load_described(tenure->vm, &call->request.size, body_of(call), &call->fds, err);
}

static bool do_dump(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_dump(tenure->vm, call->fds.fd, err);
}

static bool do_join(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_join(tenure->vm, call->fds.fd, call->request.port, err);
}

static bool do_tune(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_tune(tenure->vm, call->request.device, body_of(call), err);
}

static bool do_swap_file(struct tenure *tenure, struct exchange *call, struct error *err)
{
	return vm_swap_file(tenure->vm, call->request.device, call->fds.fd, err);
}

static bool do_balloon(struct tenure *tenure, struct exchange *call, struct error *err)
{
	struct vmm_balloon_statistics statistics;

	if (!vm_ask_balloon(tenure->vm, &statistics, err))
		return false;
	buf_add(&call->answer, &statistics, sizeof(statistics));
	return true;
}

static bool do_ctrl_alt_del(struct tenure *tenure, struct exchange *call UNUSED, struct error *err)
{
	return vm_ctrl_alt_del(tenure->vm, err);
}

/* What the VM is when a request comes. */
enum { UNMADE = 1, STOCK = 2, DESCRIBED = 4, MADE = STOCK | DESCRIBED };

#define AS_DESCRIBED SIZE_MAX /* the operation counts its descriptors itself */

static const struct operation {
	bool (*perform)(struct tenure *tenure, struct exchange *call, struct error *err);
	unsigned suits;
	size_t fd_count;
	size_t body_len;
} operations[VMM_OP_COUNT] = {
	[VMM_OP_BOOT] = { do_boot, UNMADE, VMM_BOOT_FDS, 0 },
	[VMM_OP_RESTORE] = { do_restore, UNMADE, VMM_RESTORE_FDS, 0 },
	[VMM_OP_RESUME] = { do_resume, UNMADE, VMM_RESTORE_FDS, 0 },
	[VMM_OP_RUN] = { do_run, MADE, 0, 0 },
	[VMM_OP_CONNECT] = { do_connect, STOCK, 0, 0 },
	[VMM_OP_SNAPSHOT] = { do_snapshot, STOCK, VMM_SNAPSHOT_FDS, 0 },
	[VMM_OP_WORKING_SET] = { do_working_set, STOCK, 1, 0 },
	[VMM_OP_SAVE] = { do_save, STOCK, VMM_SAVE_FDS, 0 },
	[VMM_OP_ADOPT] = { do_adopt, MADE, 0, 0 },
	[VMM_OP_LINK] = { do_link, STOCK, 1, 0 },
	[VMM_OP_COUNTERS] = { do_counters, MADE, 0, 0 },
	[VMM_OP_PAUSE] = { do_pause, MADE, 0, 0 },
	[VMM_OP_BOOT_DESCRIBED] = { do_boot_described, UNMADE, AS_DESCRIBED,
				    sizeof(struct vmm_description) },
	[VMM_OP_LOAD_DESCRIBED] = { do_load_described, UNMADE, AS_DESCRIBED,
				    sizeof(struct vmm_description) },
	[VMM_OP_DUMP] = { do_dump, DESCRIBED, VMM_DUMP_FDS, 0 },
	[VMM_OP_JOIN] = { do_join, DESCRIBED, 1, 0 },
	[VMM_OP_TUNE] = { do_tune, DESCRIBED, 0, sizeof(struct vmm_device) },
	[VMM_OP_SWAP_FILE] = { do_swap_file, DESCRIBED, 1, 0 },
	[VMM_OP_BALLOON] = { do_balloon, DESCRIBED, 0, 0 },
	[VMM_OP_CTRL_ALT_DEL] = { do_ctrl_alt_del, DESCRIBED, 0, 0 },
};

static bool is_known(const struct vmm_request *request)
{
	return request->op < VMM_OP_COUNT && all_zero(request->spare, sizeof(request->spare));
}

/* The body came with the request, so there is no waiting for it. */
static bool take_body_and_fds(const struct operation *operation, struct exchange *call)
{
	size_t len = operation->body_len;

	if (len > 0 && read(*call->socket, buf_extend(&call->body, len), len) != (ssize_t)len)
		return false;
	return call->request.layer_count <= VMM_LAYERS_MAX &&
	       (operation->fd_count == AS_DESCRIBED ||
		call->fds.count == operation->fd_count + call->request.layer_count);
}

static bool perform(struct tenure *tenure, struct exchange *call, struct error *err)
{
	const struct vmm_request *request = &call->request;

	if (request->version != VMM_PROTOCOL_VERSION)
		return fail(err, "the daemon speaks version %u, and its VMM %d; restart the daemon",
			    request->version, VMM_PROTOCOL_VERSION);
	if (!is_known(request))
		return fail(err, "the VM was started by an earlier release, which cannot do that");

	const struct operation *operation = &operations[request->op];

	if (!take_body_and_fds(operation, call))
		return fail(err, "a request to the VMM is malformed");
	if (!tenure->vm)
		return fail(err, "%s", tenure->no_vm.message);

	unsigned now = !tenure->is_made ? UNMADE : vm_is_described(tenure->vm) ? DESCRIBED : STOCK;

	if (!(operation->suits & now))
		return fail(err, "a request to the VMM came out of turn");
	return operation->perform(tenure, call, err);
}

static enum vmm_outcome outcome_of(const struct vmm_request *request, const struct error *err)
{
	bool loads = request->op == VMM_OP_RESUME || request->op == VMM_OP_LOAD_DESCRIBED;

	if (!is_known(request))
		return VMM_UNKNOWN;
	return loads && err->kind == ERROR_CONFLICT ? VMM_UNFIT : VMM_FAILED;
}

void operation_serve(struct tenure *tenure, struct exchange *call)
{
	struct error err;

	if (unix_receive(*call->socket, &call->request, sizeof(call->request), &call->fds,
			 WAIT_UNTIL(0), &err) &&
	    perform(tenure, call, &err))
		return;
	call->reply.outcome = outcome_of(&call->request, &err);
	snprintf(call->reply.message, sizeof(call->reply.message), "%.*s", VMM_MESSAGE_BYTES - 1,
		 err.message);
}
