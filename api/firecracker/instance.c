#include "api/firecracker/instance.h"

#include <sys/socket.h>

#include "api/firecracker/console.h"
#include "api/firecracker/switchboard.h"

/* How a VM comes to be. */
struct origin {
	enum vmm_op op;
	int kernel_or_state_fd, initrd_or_memory_fd;
	bool runs;
};

static bool make_pair(int pair[2], struct error *err)
{
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0 ||
	       fail_errno(err, "cannot make a socket pair");
}

bool instance_open(struct instance *instance, const char *id, struct error *err)
{
	*instance = (struct instance){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.state = NOT_STARTED,
		.journal = { .id = id, .log_fd = -1, .metrics_fd = -1, .level = JOURNAL_INFO },
		.serial_fd = -1,
	};
	if (!make_pair(instance->cancel, err))
		return false;
	instance->blueprint = blueprint_new();
	return true;
}

static void end_vm(struct instance *instance)
{
	if (instance->switchboard)
		switchboard_stop(take(instance->switchboard));
	if (instance->vmm)
		vmm_stop(take(instance->vmm));
	if (instance->console)
		console_stop(take(instance->console));
}

void instance_cancel(const struct instance *instance)
{
	shutdown(instance->cancel[1], SHUT_RDWR);
}

void instance_close(struct instance *instance)
{
	instance_cancel(instance);

	scoped_lock(&instance->lock);

	end_vm(instance);
	blueprint_free(take(instance->blueprint));
	journal_close(&instance->journal);
	close_fd(&instance->serial_fd);
	close_fd(&instance->cancel[0]);
	close_fd(&instance->cancel[1]);
	instance->state = CLOSED;
}

static bool start_vmm(struct instance *instance, const struct blueprint *blueprint,
		      const struct origin *origin, int console_sock, int dial_sock,
		      struct error *err)
{
	struct vmm_description description = { 0 };
	struct vmm_call making = {
		.request = { .op = origin->op, .size = blueprint_size(blueprint) },
		.body = { &description, sizeof(description) },
		.fds = { VMM_DESCRIBED_FDS,
			 { [VMM_FD_CONSOLE] = console_sock,
			   [VMM_FD_KERNEL_OR_STATE] = origin->kernel_or_state_fd,
			   [VMM_FD_INITRD_OR_MEMORY] = origin->initrd_or_memory_fd } },
	};

	_Static_assert(VMM_DESCRIBED_FDS + VMM_DEVICES_MAX <= UNIX_FDS_MAX,
		       "they go in one message");
	for (size_t i = 0; i < blueprint->device_count; i++) {
		const struct device *device = blueprint->device[i];

		if (device->door || device->fd >= 0)
			making.fds.fd[making.fds.count++] = device->door ? dial_sock : device->fd;
	}
	if (blueprint_describe(blueprint, &description, err))
		instance->vmm = vmm_start(&making, instance->cancel[0], err);
	return instance->vmm != NULL;
}

static bool start_switchboard(struct instance *instance, const struct blueprint *blueprint,
			      int *dial_sock, struct error *err)
{
	struct error none;
	int place = blueprint_find(blueprint, VMM_DEVICE_VSOCK, NULL, &none);

	if (place < 0)
		return true;
	instance->switchboard = switchboard_start(instance->vmm, blueprint->device[place]->door,
						  take_fd(dial_sock), err);
	return instance->switchboard != NULL;
}

static bool start_console(struct instance *instance, int *sock, struct error *err)
{
	int output_fd = instance->serial_fd >= 0 ? instance->serial_fd : STDOUT_FILENO;

	instance->console = console_start(take_fd(sock), output_fd, err);
	return instance->console != NULL;
}

/* The console comes last, so that a start that fails has eaten no input. */
static bool start(struct instance *instance, const struct blueprint *blueprint,
		  const struct origin *origin, struct error *err)
{
	scoped_fds console = { 2, { -1, -1 } };
	scoped_fds dials = { 2, { -1, -1 } };

	instance->state = PAUSED;
	if (make_pair(console.fd, err) && make_pair(dials.fd, err) &&
	    start_vmm(instance, blueprint, origin, console.fd[1], dials.fd[1], err) &&
	    (!origin->runs || instance_resume(instance, err)) &&
	    start_switchboard(instance, blueprint, &dials.fd[0], err) &&
	    start_console(instance, &console.fd[0], err))
		return true;
	end_vm(instance);
	instance->state = NOT_STARTED;
	return false;
}

bool instance_boot(struct instance *instance, struct error *err)
{
	const struct blueprint *blueprint = instance->blueprint;
	struct origin origin = { VMM_OP_BOOT_DESCRIBED, blueprint->kernel_fd, blueprint->initrd_fd,
				 .runs = true };

	if (!blueprint->boot_source)
		return fail_as(err, ERROR_CONFLICT, "the VM has no kernel; PUT /boot-source first");
	return start(instance, blueprint, &origin, err) || fail_context(err, "cannot start the VM");
}

bool instance_load(struct instance *instance, struct blueprint **blueprint, int state_fd,
		   int memory_fd, bool runs, struct error *err)
{
	struct origin origin = { VMM_OP_LOAD_DESCRIBED, state_fd, memory_fd, runs };

	if (!start(instance, *blueprint, &origin, err))
		return false;
	blueprint_free(instance->blueprint);
	instance->blueprint = take(*blueprint);
	return true;
}

bool instance_pause(struct instance *instance, struct error *err)
{
	if (!vmm_call(instance->vmm, &(struct vmm_call){ .request.op = VMM_OP_PAUSE }, err))
		return false;
	instance->state = PAUSED;
	return true;
}

bool instance_resume(struct instance *instance, struct error *err)
{
	struct vmm_call call = { .request = { .op = VMM_OP_RUN, .deadline = NO_DEADLINE } };

	if (!vmm_call(instance->vmm, &call, err))
		return false;
	instance->state = RUNNING;
	return true;
}

bool instance_ctrl_alt_del(struct instance *instance, struct error *err)
{
	return vmm_call(instance->vmm, &(struct vmm_call){ .request.op = VMM_OP_CTRL_ALT_DEL },
			err);
}

bool instance_flush_metrics(struct instance *instance, struct error *err)
{
	struct vmm_counters counters;
	struct vmm_call call = { .request.op = VMM_OP_COUNTERS,
				 .answer = { &counters, sizeof(counters) } };

	return !instance->vmm || instance->journal.metrics_fd < 0 ||
	       (vmm_call(instance->vmm, &call, err) &&
		journal_report(&instance->journal, instance->blueprint, &counters, err));
}
