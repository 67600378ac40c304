#include "vmm/control.h"

#include <sys/socket.h>

#include "vmm/operations.h"

/* A VMM that nobody makes a VM in must not linger. */
#define OWNER_TIMEOUT SECONDS(60)

struct control {
	struct loop *loop;
	struct tenure tenure;
	struct watch listener;
	struct watch owner; /* -1 until there is a VM, and while a lasting one has no daemon */
	bool abandoned;
};

/* A connection, until its request has come. */
struct call {
	struct control *control;
	struct watch socket;
};

static void owner_left(struct watch *owner, uint32_t events)
{
	struct control *control = container_of(owner, struct control, owner);

	(void)events;
	control->abandoned = !control->tenure.is_lasting;
	loop_close(control->loop, owner);
}

static bool take_owner(struct control *control, struct call *call)
{
	struct error ignored;

	loop_close(control->loop, &control->owner);
	control->owner.fd = take_fd(&call->socket.fd);
	return loop_add(control->loop, &control->owner, EPOLLRDHUP, &ignored);
}

static void send_reply(int sock, const struct exchange *exchange)
{
	struct error ignored;

	unix_send(sock, &exchange->reply, sizeof(exchange->reply), NULL, &ignored);
	if (exchange->answer.len > 0)
		unix_send(sock, exchange->answer.data, exchange->answer.len, NULL, &ignored);
}

static void call_ready(struct watch *socket, uint32_t events)
{
	struct call *call = container_of(socket, struct call, socket);
	struct control *control = call->control;
	struct exchange exchange = { .socket = &socket->fd };

	(void)events;
	loop_remove(control->loop, socket);
	operation_serve(&control->tenure, &exchange);
	if (socket->fd >= 0)
		send_reply(socket->fd, &exchange);

	/* The first caller owns the VM. If it did not get one, there is nothing to stay for. */
	if (!control->tenure.is_made) {
		control->tenure.is_made = true;
		control->tenure.deadline = NO_DEADLINE;
		control->abandoned =
			exchange.reply.outcome != VMM_DONE || !take_owner(control, call);
	} else if (exchange.request.op == VMM_OP_ADOPT && exchange.reply.outcome == VMM_DONE) {
		control->abandoned = !take_owner(control, call);
	}
	close_fd(&socket->fd);
	unix_fds_close(&exchange.fds);
	buf_release(&exchange.body);
	buf_release(&exchange.answer);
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

static void meet_deadline(struct tenure *tenure)
{
	tenure->deadline = NO_DEADLINE;
	if (tenure->only_stop)
		vm_pause(tenure->vm);
	else
		ending_declare(tenure->ending, VMM_END_DEADLINE, "the VM's time ran out");
}

bool control_serve(int listener, const struct jail_plan *jail, struct error *err)
{
	struct control control = {
		.loop = loop_new(err),
		.tenure.thrifty_at = NO_DEADLINE,
		.tenure.deadline = now_ms() + OWNER_TIMEOUT,
		.listener = { listener, listener_ready },
		.owner = { -1, owner_left },
	};
	struct tenure *tenure = &control.tenure;
	struct vmm_report report;

	tenure->ending = control.loop ? ending_new(control.loop, err) : NULL;
	if (!tenure->ending || !loop_add(control.loop, &control.listener, EPOLLIN, err))
		return false;
	tenure->vm = vm_new(control.loop, tenure->ending, jail, &tenure->no_vm);

	while (!control.abandoned && !ending_has_come(tenure->ending)) {
		loop_turn(control.loop, MIN(tenure->deadline, tenure->thrifty_at));
		if (now_ms() >= tenure->thrifty_at) {
			tenure->thrifty_at = NO_DEADLINE;
			vm_be_thrifty(tenure->vm);
		}
		if (now_ms() >= tenure->deadline)
			meet_deadline(tenure);
	}
	if (tenure->vm)
		vm_finish(tenure->vm);

	/* Sent before the streams close, so it is there for whoever sees one of them end. */
	ending_report(tenure->ending, &report);
	if (control.owner.fd >= 0)
		unix_send(control.owner.fd, &report, sizeof(report), NULL, err);
	return true;
}
