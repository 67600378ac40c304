#include "vmm/control.h"

#include <stdio.h>
#include <sys/socket.h>

#include "common/unix.h"
#include "vmm/vm.h"

/* A VMM that nobody makes a VM in must not linger. */
#define OWNER_TIMEOUT SECONDS(60)

struct control {
	struct loop *loop;
	struct ending *ending;
	struct vm *vm;	    /* NULL if the host has no KVM for us, or the jail failed */
	struct error no_vm; /* why; the first caller is told */
	struct watch listener;
	struct watch owner; /* -1 until there is a VM, and while a lasting one has no daemon */
	bool is_made, is_lasting, abandoned;
	int64_t deadline;
	bool only_stop; /* at the deadline */
};

/* A connection, until its request has been served. */
struct call {
	struct control *control;
	struct watch socket;
	struct vmm_request request;
	struct unix_fds fds;
	struct vmm_reply reply;
	struct buf answer;
};

static bool do_boot(struct control *control, struct call *call, struct error *err)
{
	return vm_boot(control->vm, &call->request, call->fds.fd, err);
}

static bool do_restore(struct control *control, struct call *call, struct error *err)
{
	return vm_restore(control->vm, &call->request, call->fds.fd, err);
}

static bool do_resume(struct control *control, struct call *call, struct error *err)
{
	return vm_resume(control->vm, &call->request, call->fds.fd, err);
}

static bool do_run(struct control *control, struct call *call, struct error *err)
{
	(void)err;
	control->deadline = call->request.deadline;
	control->only_stop = call->request.only_stop;
	vm_run(control->vm);
	return true;
}

static bool do_connect(struct control *control, struct call *call, struct error *err)
{
	(void)err;
	vm_connect(control->vm, take_fd(&call->socket.fd), call->request.port,
		   call->request.for_client);
	return true;
}

static bool do_snapshot(struct control *control, struct call *call, struct error *err)
{
	return vm_snapshot(control->vm, call->fds.fd, err);
}

static bool do_working_set(struct control *control, struct call *call, struct error *err)
{
	return vm_save_working_set(control->vm, call->fds.fd[0], err);
}

static bool do_save(struct control *control, struct call *call, struct error *err)
{
	return vm_save(control->vm, &call->request, call->fds.fd, &call->reply.layers_kept, err);
}

/* The caller then finds the owner's place empty. */
static bool do_adopt(struct control *control, struct call *call, struct error *err)
{
	(void)call;
	(void)err;
	control->is_lasting = true;
	loop_close(control->loop, &control->owner);
	return true;
}

static bool do_link(struct control *control, struct call *call, struct error *err)
{
	return vm_link(control->vm, take_fd(&call->fds.fd[0]), err);
}

static bool do_counters(struct control *control, struct call *call, struct error *err)
{
	struct vmm_counters counters = { 0 };

	(void)err;
	vm_count(control->vm, &counters);
	counters.console_len = ending_console_tail(control->ending, counters.console);
	buf_add(&call->answer, &counters, sizeof(counters));
	return true;
}

static bool do_pause(struct control *control, struct call *call, struct error *err)
{
	(void)call;
	(void)err;
	vm_pause(control->vm);
	return true;
}

static const struct operation {
	bool (*perform)(struct control *control, struct call *call, struct error *err);
	size_t fd_count;
	bool makes_vm;
} operations[VMM_OP_COUNT] = {
	[VMM_OP_BOOT] = { do_boot, VMM_BOOT_FDS, true },
	[VMM_OP_RESTORE] = { do_restore, VMM_RESTORE_FDS, true },
	[VMM_OP_RESUME] = { do_resume, VMM_RESTORE_FDS, true },
	[VMM_OP_RUN] = { do_run, 0, false },
	[VMM_OP_CONNECT] = { do_connect, 0, false },
	[VMM_OP_SNAPSHOT] = { do_snapshot, VMM_SNAPSHOT_FDS, false },
	[VMM_OP_WORKING_SET] = { do_working_set, 1, false },
	[VMM_OP_SAVE] = { do_save, VMM_SAVE_FDS, false },
	[VMM_OP_ADOPT] = { do_adopt, 0, false },
	[VMM_OP_LINK] = { do_link, 1, false },
	[VMM_OP_COUNTERS] = { do_counters, 0, false },
	[VMM_OP_PAUSE] = { do_pause, 0, false },
};

static bool is_known(const struct vmm_request *request)
{
	return request->op < VMM_OP_COUNT && operations[request->op].perform &&
	       all_zero(request->spare, sizeof(request->spare));
}

static enum vmm_outcome outcome_of(const struct vmm_request *request, const struct error *err)
{
	if (!is_known(request))
		return VMM_UNKNOWN;
	return err->kind == ERROR_CONFLICT && request->op == VMM_OP_RESUME ? VMM_UNFIT : VMM_FAILED;
}

static bool perform(struct control *control, struct call *call, struct error *err)
{
	const struct vmm_request *request = &call->request;

	if (!control->vm)
		return fail(err, "%s", control->no_vm.message);
	if (request->version != VMM_PROTOCOL_VERSION)
		return fail(err, "the daemon speaks version %u, and its VMM %d; restart the daemon",
			    request->version, VMM_PROTOCOL_VERSION);
	if (!is_known(request))
		return fail(err, "the VM was started by an earlier release, which cannot do that");
	if (request->layer_count > VMM_LAYERS_MAX ||
	    call->fds.count != operations[request->op].fd_count + request->layer_count)
		return fail(err, "a request to the VMM is malformed");
	if (operations[request->op].makes_vm == control->is_made)
		return fail(err, "a request to the VMM came out of turn");
	return operations[request->op].perform(control, call, err);
}

static void owner_left(struct watch *owner, uint32_t events)
{
	struct control *control = container_of(owner, struct control, owner);

	(void)events;
	control->abandoned = !control->is_lasting;
	loop_close(control->loop, owner);
}

static bool take_owner(struct control *control, struct call *call)
{
	struct error ignored;

	control->owner.fd = take_fd(&call->socket.fd);
	return loop_add(control->loop, &control->owner, EPOLLRDHUP, &ignored);
}

static void call_ready(struct watch *socket, uint32_t events)
{
	struct call *call = container_of(socket, struct call, socket);
	struct control *control = call->control;
	struct vmm_reply *reply = &call->reply;
	struct error err;

	(void)events;
	loop_remove(control->loop, socket);
	if (!unix_receive(socket->fd, &call->request, sizeof(call->request), &call->fds,
			  WAIT_UNTIL(0), &err) ||
	    !perform(control, call, &err)) {
		reply->outcome = outcome_of(&call->request, &err);
		snprintf(reply->message, sizeof(reply->message), "%.*s", VMM_MESSAGE_BYTES - 1,
			 err.message);
	}
	if (socket->fd >= 0)
		unix_send(socket->fd, reply, sizeof(*reply), NULL, &err);
	if (call->answer.len > 0)
		unix_send(socket->fd, call->answer.data, call->answer.len, NULL, &err);

	/* The first caller owns the VM. If it did not get one, there is nothing to stay for. */
	if (!control->is_made) {
		control->is_made = true;
		control->deadline = NO_DEADLINE;
		control->abandoned = reply->outcome != VMM_DONE || !take_owner(control, call);
	} else if (call->request.op == VMM_OP_ADOPT && reply->outcome == VMM_DONE) {
		control->abandoned = !take_owner(control, call);
	}
	close_fd(&socket->fd);
	unix_fds_close(&call->fds);
	buf_release(&call->answer);
	free(call);
}

static void listener_ready(struct watch *listener, uint32_t events)
{
	struct control *control = container_of(listener, struct control, listener);
	int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct error err;

	(void)events;
	if (fd < 0)
		return;

	struct call *call = NEW(struct call);

	*call = (struct call){ .control = control, .socket = { fd, call_ready } };
	if (!loop_add(control->loop, &call->socket, EPOLLIN, &err)) {
		close(fd);
		free(call);
	}
}

static void meet_deadline(struct control *control)
{
	control->deadline = NO_DEADLINE;
	if (control->only_stop)
		vm_pause(control->vm);
	else
		ending_declare(control->ending, VMM_END_DEADLINE, "the VM's time ran out");
}

bool control_serve(int listener, const struct jail_plan *jail, struct error *err)
{
	struct control control = {
		.loop = loop_new(err),
		.listener = { listener, listener_ready },
		.owner = { -1, owner_left },
		.deadline = now_ms() + OWNER_TIMEOUT,
	};
	struct vmm_report report;

	control.ending = control.loop ? ending_new(control.loop, err) : NULL;
	if (!control.ending || !loop_add(control.loop, &control.listener, EPOLLIN, err))
		return false;
	control.vm = vm_new(control.loop, control.ending, jail, &control.no_vm);

	while (!control.abandoned && !ending_has_come(control.ending)) {
		loop_turn(control.loop, control.deadline);
		if (now_ms() >= control.deadline)
			meet_deadline(&control);
	}

	/* Sent before the streams close, so it is there for whoever sees one of them end. */
	ending_report(control.ending, &report);
	if (control.owner.fd >= 0)
		unix_send(control.owner.fd, &report, sizeof(report), NULL, err);
	return true;
}
