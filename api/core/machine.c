#include "api/core/machine.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>

#include "common/agent_protocol.h"

#define ANSWER_TIMEOUT SECONDS(30)
#define SAVE_TIMEOUT MINUTES(10)
#define DYING_TIMEOUT SECONDS(1) /* from closing its sockets; a VMM may also just pretend */

struct machine {
	char *socket_path;
	struct ward *ward;
	int owner_sock;
};

void machine_free(struct machine *machine)
{
	if (machine->ward)
		ward_release(machine->ward);
	close_fd(&machine->owner_sock);
	unlink(machine->socket_path);
	free(machine->socket_path);
	free(machine);
}

void machine_when_gone(struct machine *machine, void (*gone)(void *context), void *context)
{
	ward_when_gone(machine->ward, gone, context);
}

int64_t machine_lived_until(const struct machine *machine)
{
	return ward_lived_until(machine->ward);
}

/* Whatever went wrong with a VMM is our failure, not the caller's. */
static bool vmm_failed(struct error *err)
{
	return fail(err, "the VMM does not answer: %s", err->message);
}

static int send_request(const struct machine *machine, struct vmm_request request,
			const struct unix_fds *fds, struct error *err)
{
	scoped_fd int sock = unix_connect(machine->socket_path, err);

	request.version = VMM_PROTOCOL_VERSION;
	if (sock >= 0 && unix_send(sock, &request, sizeof(request), fds, err))
		return take_fd(&sock);
	vmm_failed(err);
	return -1;
}

/* By read(), which drops any descriptors that a VMM might send. */
static bool await_reply(int sock, int64_t timeout, struct error *err)
{
	struct vmm_reply reply;

	if (sock < 0)
		return false;
	if (!io_read(sock, &reply, sizeof(reply), WAIT_FOR(timeout), err))
		return vmm_failed(err);
	return !reply.failed ||
	       fail_as(err, ERROR_INVALID, "%.*s", VMM_MESSAGE_BYTES, reply.message);
}

static int open_scratch(const struct machine *machine, struct error *err)
{
	scoped_heap char *path = xasprintf("%s.scratch", machine->socket_path);
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		fail_errno(err, "cannot make %s", path);
	unlink(path);
	return fd;
}

/* The request is waiting before the VMM exists, so it has an owner whenever the daemon may die. */
static bool launch(struct machine *machine, const struct machine_host *host,
		   const struct vmm_request *request, const struct unix_fds *fds, struct error *err)
{
	scoped_fd int listener = unix_listen(machine->socket_path, 0600, err);
	struct vmm_process process;

	machine->owner_sock = listener < 0 ? -1 : send_request(machine, *request, fds, err);
	if (machine->owner_sock < 0 ||
	    !launcher_launch(host->launcher, &request->size, listener, &process, err))
		return false;
	machine->ward = supervisor_adopt(host->supervisor, &process);
	return true;
}

struct machine *machine_start(const struct machine_host *host, enum vmm_op op,
			      const struct vm_size *size, struct unix_fds fds, struct error *err)
{
	scoped(machine) *machine = NEW(struct machine);
	struct vmm_request request = { .op = op, .size = *size, .disk_rates = host->disk_rates };
	uint64_t name;

	random_fill(&name, sizeof(name));
	machine->socket_path = xasprintf("%s/%016lx", host->run_dir, name);
	machine->owner_sock = -1;

	scoped_fd int scratch = open_scratch(machine, err);

	fds.fd[VMM_FD_SCRATCH_TOP] = scratch;
	if (scratch < 0 || !launch(machine, host, &request, &fds, err))
		return NULL;
	return await_reply(machine->owner_sock, ANSWER_TIMEOUT, err) ? take(machine) : NULL;
}

bool machine_run(struct machine *machine, int64_t last_moment, struct error *err)
{
	struct vmm_request request = { .op = VMM_OP_RUN, .deadline = last_moment };
	scoped_fd int sock = send_request(machine, request, NULL, err);

	return await_reply(sock, ANSWER_TIMEOUT, err);
}

bool machine_save(struct machine *machine, enum vmm_op op, const struct unix_fds *fds,
		  struct error *err)
{
	scoped_fd int sock = send_request(machine, (struct vmm_request){ .op = op }, fds, err);

	return await_reply(sock, SAVE_TIMEOUT, err);
}

int machine_connect(const struct machine *machine, struct error *err)
{
	struct vmm_request request = { .op = VMM_OP_CONNECT, .port = AGENT_PORT };

	return send_request(machine, request, NULL, err);
}

void machine_set_deadline(struct machine *machine, int64_t deadline)
{
	ward_set_deadline(machine->ward, deadline);
}

void machine_kill(const struct machine *machine)
{
	ward_kill(machine->ward);
}

void machine_set_weight(struct machine *machine, unsigned weight)
{
	int cgroup_fd = ward_process(machine->ward)->cgroup_fd;
	scoped_heap char *text = xasprintf("%u", weight);
	struct error ignored;

	if (cgroup_fd >= 0)
		io_write_setting(cgroup_fd, "cpu.weight", text, &ignored);
}

/* A process keeps its id and its clock until it is reaped, which is after machine_free(). */
int64_t machine_cpu_ms(const struct machine *machine)
{
	struct timespec used = { 0 };
	clockid_t clock;

	if (clock_getcpuclockid(ward_process(machine->ward)->pid, &clock) == 0)
		clock_gettime(clock, &used);
	return SECONDS(used.tv_sec) + used.tv_nsec / 1000000;
}

bool machine_has_ended(const struct machine *machine, struct wait wait, struct vmm_report *report)
{
	struct error err;

	if (io_read(machine->owner_sock, report, sizeof(*report), wait, &err)) {
		report->message[VMM_MESSAGE_BYTES - 1] = '\0';
		report->console_len = MIN(report->console_len, CONSOLE_TAIL_BYTES);
		return true;
	}
	if (ward_has_expired(machine->ward)) {
		*report = (struct vmm_report){ .end = VMM_END_DEADLINE,
					       .message = "its time ran out" };
		return true;
	}
	*report = (struct vmm_report){ .end = VMM_END_HOST,
				       .message = "its VMM was killed, or crashed" };
	if (err.kind == ERROR_CLOSED &&
	    ward_broke_filter(machine->ward, wait_at_most(wait, DYING_TIMEOUT)))
		snprintf(report->message, sizeof(report->message),
			 "its VMM made a system call that the jail forbids");
	return err.kind == ERROR_CLOSED;
}
