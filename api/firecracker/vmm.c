#include "api/firecracker/vmm.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "api/core/launcher.h"
#include "api/firecracker/bounds.h"

struct vmm {
	struct launcher *launcher;
	struct vmm_process process; /* a pid of 0 until there is one */
	int socket_file_fd;
	int owner_sock;
	int cancel_fd;
};

/* The socket loses its name at once, so nobody else can find it, and none is ever left behind. */
static int listen_namelessly(struct vmm *vmm, struct error *err)
{
	scoped_heap char *dir = xasprintf("%s/mayfly-XXXXXX", getenv("TMPDIR") ?: "/tmp");

	if (!mkdtemp(dir)) {
		fail_errno(err, "cannot make %s; set TMPDIR to a folder that can be written", dir);
		return -1;
	}

	scoped_heap char *path = xasprintf("%s/vmm", dir);
	scoped_fd int listener = unix_listen(path, 0600, err);

	vmm->socket_file_fd = open(path, O_PATH | O_CLOEXEC);
	if (listener >= 0 && vmm->socket_file_fd < 0)
		fail_errno(err, "cannot open %s", path);
	unlink(path);
	rmdir(dir);
	return vmm->socket_file_fd >= 0 ? take_fd(&listener) : -1;
}

static bool is_silent(struct error *err)
{
	return fail_context(err, "the VMM does not answer");
}

/* Returns the operation's connection. */
static int send_call(const struct vmm *vmm, const struct vmm_call *call, struct error *err)
{
	scoped_heap char *path = xasprintf("/proc/self/fd/%d", vmm->socket_file_fd);
	scoped_fd int sock = unix_connect(path, err);
	struct vmm_request request = call->request;
	scoped_buf message = { 0 };

	request.version = VMM_PROTOCOL_VERSION;
	buf_add(&message, &request, sizeof(request));
	if (call->body.iov_len > 0)
		buf_add(&message, call->body.iov_base, call->body.iov_len);
	if (sock >= 0 && unix_send(sock, message.data, message.len, &call->fds, err))
		return take_fd(&sock);
	is_silent(err);
	return -1;
}

static int64_t timeout_of(enum vmm_op op)
{
	bool moves_memory =
		op == VMM_OP_BOOT_DESCRIBED || op == VMM_OP_LOAD_DESCRIBED || op == VMM_OP_DUMP;

	return moves_memory ? VMM_WORK_TIMEOUT : VMM_ANSWER_TIMEOUT;
}

/* By read(), which drops any descriptors that a VMM might send. */
static bool await(const struct vmm *vmm, int sock, const struct vmm_call *call, struct error *err)
{
	struct wait wait = { now_ms() + timeout_of(call->request.op), vmm->cancel_fd };
	struct vmm_reply reply;

	if (!io_read(sock, &reply, sizeof(reply), wait, err))
		return is_silent(err);
	if (reply.outcome != VMM_DONE)
		return fail_as(err, ERROR_INVALID, "%.*s", VMM_MESSAGE_BYTES, reply.message);
	return io_read(sock, call->answer.iov_base, call->answer.iov_len, wait, err) ||
	       is_silent(err);
}

/* The request is waiting before the VMM exists, so that has an owner whenever we may die. */
static bool launch(struct vmm *vmm, const struct vmm_call *making, struct error *err)
{
	/* The limits are our caller's, who knows whether drives and snapshots take memory. */
	const struct jail_settings jail = { .first_uid = JAIL_FIRST_UID_DEFAULT,
					    .uid_count = JAIL_UID_COUNT_DEFAULT,
					    .shares_cgroup = true };

	vmm->launcher = launcher_start(&jail, err);

	scoped_fd int listener = vmm->launcher ? listen_namelessly(vmm, err) : -1;

	vmm->owner_sock = listener >= 0 ? send_call(vmm, making, err) : -1;
	return vmm->owner_sock >= 0 &&
	       launcher_launch(vmm->launcher, &making->request.size, listener, &vmm->process, err);
}

struct vmm *vmm_start(const struct vmm_call *making, int cancel_fd, struct error *err)
{
	scoped(vmm) *vmm = NEW(struct vmm);

	*vmm = (struct vmm){ .socket_file_fd = -1, .owner_sock = -1, .cancel_fd = cancel_fd };
	return launch(vmm, making, err) && await(vmm, vmm->owner_sock, making, err) ? take(vmm)
										    : NULL;
}

/* It is our child and nothing else reaps it, so its pid is still its own. */
static void bury(struct vmm_process *process)
{
	kill(process->pid, SIGKILL);
	waitpid(process->pid, NULL, __WALL);
	close_fd(&process->pidfd);
	close_fd(&process->cgroup_fd);
	close_fd(&process->lease_fd);
}

void vmm_stop(struct vmm *vmm)
{
	if (vmm->process.pid > 0)
		bury(&vmm->process);
	if (vmm->launcher)
		launcher_stop(vmm->launcher);
	close_fd(&vmm->owner_sock);
	close_fd(&vmm->socket_file_fd);
	free(vmm);
}

bool vmm_call(const struct vmm *vmm, const struct vmm_call *call, struct error *err)
{
	scoped_fd int sock = send_call(vmm, call, err);

	return sock >= 0 && await(vmm, sock, call, err);
}

bool vmm_tell(const struct vmm *vmm, const struct vmm_call *call, struct error *err)
{
	scoped_fd int sock = send_call(vmm, call, err);

	return sock >= 0;
}

enum vmm_fate vmm_fate(const struct vmm *vmm, struct error *why)
{
	siginfo_t death = { 0 };
	struct vmm_report report;

	waitid(P_PID, (id_t)vmm->process.pid, &death, WEXITED | WNOHANG | WNOWAIT | __WALL);
	if (death.si_pid == 0)
		return VMM_LIVES;
	if (io_read(vmm->owner_sock, &report, sizeof(report), WAIT_UNTIL(0), why)) {
		fail(why, "%.*s", VMM_MESSAGE_BYTES, report.message);
		return report.end == VMM_END_SHUTDOWN ? VMM_SHUT_DOWN : VMM_BROKE;
	}
	if (death.si_code != CLD_EXITED && death.si_status == SIGSYS) {
		fail(why, "its VMM made a system call that the jail forbids");
		return VMM_BROKE_FILTER;
	}
	fail(why, "its VMM was killed, or crashed");
	return VMM_BROKE;
}
