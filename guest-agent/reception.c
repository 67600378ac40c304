#include "guest-agent/reception.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

#include "common/agent_protocol.h"
#include "common/log.h"
#include "guest-agent/thread.h"

struct reception {
	struct agent *agent;
	int listener;
	int epoll_fd; /* of the listener alone, which can so be muted without waking its watcher */
	atomic_bool has_spare;
};

struct call {
	struct reception *reception;
	int sock;
};

static bool watch(const struct reception *reception, int operation, uint32_t events)
{
	struct epoll_event event = { .events = events };

	return epoll_ctl(reception->epoll_fd, operation, reception->listener, &event) == 0;
}

struct reception *reception_new(struct agent *agent, struct error *err)
{
	struct reception *reception = NEW(struct reception);
	struct sockaddr_vm address = {
		.svm_family = AF_VSOCK,
		.svm_cid = VMADDR_CID_ANY,
		.svm_port = AGENT_PORT,
	};

	reception->agent = agent;
	reception->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	reception->listener = socket(AF_VSOCK, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (bind(reception->listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	    listen(reception->listener, SOMAXCONN) == 0 && watch(reception, EPOLL_CTL_ADD, EPOLLIN))
		return reception;
	fail_errno(err, "cannot listen on vsock");
	close_fd(&reception->listener);
	close_fd(&reception->epoll_fd);
	free(reception);
	return NULL;
}

int reception_fd(const struct reception *reception)
{
	return reception->epoll_fd;
}

static int accept_call(const struct reception *reception)
{
	return accept4(reception->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

/* -1 if another thread is waiting already, or has been quicker. */
static int wait_as_spare(struct reception *reception)
{
	if (atomic_exchange(&reception->has_spare, true))
		return -1;
	watch(reception, EPOLL_CTL_MOD, 0);
	poll(&(struct pollfd){ reception->listener, POLLIN, 0 }, 1, -1);

	int sock = accept_call(reception);

	watch(reception, EPOLL_CTL_MOD, EPOLLIN);
	reception->has_spare = false;
	return sock;
}

static void *serve(void *arg)
{
	scoped_heap struct call *call = arg;

	for (int sock = call->sock; sock >= 0; sock = wait_as_spare(call->reception))
		operation_serve(call->reception->agent, sock);
	return NULL;
}

void reception_accept(struct reception *reception)
{
	int sock = accept_call(reception);
	struct error err;

	if (sock < 0)
		return;

	struct call *call = NEW(struct call);

	*call = (struct call){ reception, sock };
	if (!thread_start(serve, call, &err)) {
		log_line("%s", err.message);
		close(sock);
		free(call);
	}
}
