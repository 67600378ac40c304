#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "api/checkpoint/file_copy.h"
#include "api/core/machine_private.h"
#include "api/core/process_memory.h"
#include "common/agent_protocol.h"

#define SAVE_TIMEOUT MINUTES(10)
#define COPY_MS_PER_MIB 20L	 /* the most that a resume may take over its memory */
#define DYING_TIMEOUT SECONDS(1) /* from closing its sockets; a VMM may also just pretend */

struct machine *machine_new(const struct machine_host *host, const char *name)
{
	struct machine *machine = NEW(struct machine);

	machine->host = host;
	machine->socket_path = xasprintf("%s/%s", host->run_dir, name);
	machine->owner_sock = -1;
	return machine;
}

static void forget(struct machine *machine)
{
	if (machine->shared)
		saved_memory_return(machine->shared);
	unix_fds_close(&machine->ground);
	close_fd(&machine->owner_sock);
	free(machine->socket_path);
	free(machine->mark_path);
	free(machine);
}

void machine_free(struct machine *machine)
{
	if (machine->ward)
		ward_release(machine->ward);
	unlink(machine->socket_path);
	if (machine->mark_path)
		unlink(machine->mark_path);
	footing_release(&machine->footing);
	forget(machine);
}

void machine_leave(struct machine *machine)
{
	if (machine->ward)
		ward_leave(machine->ward);
	forget(machine);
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

int machine_send(const struct machine *machine, struct vmm_request request,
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
bool machine_await(int sock, int64_t timeout, struct vmm_reply *reply, struct error *err)
{
	if (sock < 0)
		return false;
	if (!io_read(sock, reply, sizeof(*reply), WAIT_FOR(timeout), err))
		return vmm_failed(err);
	return reply->outcome == VMM_DONE ||
	       fail_as(err, reply->outcome == VMM_UNFIT ? ERROR_CONFLICT : ERROR_INVALID, "%.*s",
		       VMM_MESSAGE_BYTES, reply->message);
}

static bool call(const struct machine *machine, struct vmm_request request,
		 const struct unix_fds *fds, int64_t timeout, struct error *err)
{
	scoped_fd int sock = machine_send(machine, request, fds, err);
	struct vmm_reply reply;

	return machine_await(sock, timeout, &reply, err);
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
static bool launch(struct machine *machine, struct vmm_request request, const struct unix_fds *fds,
		   struct error *err)
{
	const struct machine_host *host = machine->host;
	scoped_fd int listener = unix_listen(machine->socket_path, 0600, err);
	struct vmm_process process;

	request.disk_rates = host->disk_rates;
	machine->owner_sock = listener < 0 ? -1 : machine_send(machine, request, fds, err);
	if (machine->owner_sock < 0 ||
	    !launcher_launch(host->launcher, &request.size, listener, &process, err))
		return false;
	machine->ward = supervisor_adopt(host->supervisor, &process);
	return true;
}

struct machine *machine_launch(const struct machine_host *host, const struct vmm_request *request,
			       struct unix_fds fds, struct error *err)
{
	uint64_t number;

	random_fill(&number, sizeof(number));

	scoped_heap char *name = xasprintf("%016lx", number);
	scoped(machine) *machine = machine_new(host, name);
	scoped_fd int scratch = open_scratch(machine, err);
	int64_t timeout = MACHINE_ANSWER_TIMEOUT + COPY_MS_PER_MIB * request->size.memory_mib *
							   (request->op == VMM_OP_RESUME);
	struct vmm_reply reply;

	machine->footing.size = request->size;
	fds.fd[VMM_FD_SCRATCH_TOP] = scratch;
	if (scratch < 0 || !launch(machine, *request, &fds, err) ||
	    !machine_await(machine->owner_sock, timeout, &reply, err))
		return NULL;
	return take(machine);
}

/* A snapshot may be evicted, or built anew, before anybody knows whether the machine will last. */
struct machine *machine_start(const struct machine_host *host, enum vmm_op op,
			      const struct vm_size *size, struct unix_fds fds, struct error *err)
{
	struct vmm_request request = { .op = op, .size = *size };
	scoped(machine) *machine = machine_launch(host, &request, fds, err);

	return machine && footing_hold_ground(&machine->ground, op, &fds, err) ? take(machine)
									       : NULL;
}

bool machine_pin(struct machine *machine, struct error *err)
{
	if (!footing_pin(&machine->footing, machine->host->depot, &machine->ground, err))
		return false;
	unix_fds_close(&machine->ground);
	return true;
}

void machine_suspend(const struct machine *machine)
{
	ward_signal(machine->ward, SIGSTOP);
}

bool machine_run(struct machine *machine, int64_t last_moment, struct error *err)
{
	struct vmm_request request = { .op = VMM_OP_RUN, .deadline = last_moment };

	ward_signal(machine->ward, SIGCONT);
	return call(machine, request, NULL, MACHINE_ANSWER_TIMEOUT, err);
}

bool machine_run_then_stop(struct machine *machine, int64_t last_moment, struct error *err)
{
	struct vmm_request request = { .op = VMM_OP_RUN,
				       .deadline = last_moment,
				       .only_stop = true };

	ward_signal(machine->ward, SIGCONT);
	return call(machine, request, NULL, MACHINE_ANSWER_TIMEOUT, err);
}

bool machine_snapshot(struct machine *machine, const struct unix_fds *fds, struct error *err)
{
	struct vmm_request request = { .op = VMM_OP_SNAPSHOT };

	if (!file_copy(machine->ground.fd[GROUND_SCRATCH], fds->fd[VMM_FD_NEW_SCRATCH], err))
		return fail_context(err, "the snapshot's disk");
	return call(machine, request, fds, SAVE_TIMEOUT, err);
}

bool machine_save_working_set(struct machine *machine, int fd, struct error *err)
{
	return call(machine, (struct vmm_request){ .op = VMM_OP_WORKING_SET },
		    &(struct unix_fds){ 1, { fd } }, SAVE_TIMEOUT, err);
}

int machine_connect(const struct machine *machine, struct error *err)
{
	struct vmm_request request = { .op = VMM_OP_CONNECT, .port = AGENT_PORT };

	return machine_send(machine, request, NULL, err);
}

int machine_connect_client(const struct machine *machine, struct error *err)
{
	struct vmm_request request = { .op = VMM_OP_CONNECT,
				       .port = AGENT_PORT,
				       .for_client = true };

	return machine_send(machine, request, NULL, err);
}

bool machine_link(const struct machine *machine, int wire, struct error *err)
{
	return call(machine, (struct vmm_request){ .op = VMM_OP_LINK },
		    &(struct unix_fds){ 1, { wire } }, MACHINE_ANSWER_TIMEOUT, err);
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

int64_t machine_cpu_ms(const struct machine *machine)
{
	return ward_cpu_ms(machine->ward);
}

struct cpu_reading machine_last_cpu(const struct machine *machine)
{
	return ward_last_cpu(machine->ward);
}

uint64_t machine_own_memory(const struct machine *machine)
{
	return process_memory(ward_process(machine->ward)->pid).own_bytes;
}

int machine_ask_counters(const struct machine *machine, struct error *err)
{
	return machine_send(machine, (struct vmm_request){ .op = VMM_OP_COUNTERS }, NULL, err);
}

/* It only peeks, so that an answer which comes in pieces needs no state. */
bool machine_take_counters(int sock, struct vmm_counters *counters, struct error *err)
{
	struct {
		struct vmm_reply reply;
		struct vmm_counters counters;
	} answer;
	ssize_t len = recv(sock, &answer, sizeof(answer), MSG_PEEK | MSG_DONTWAIT);

	if (len == 0 || (len < 0 && errno != EAGAIN) ||
	    (len >= (ssize_t)sizeof(answer.reply) && answer.reply.outcome != VMM_DONE))
		return fail(err, "the VMM gives no counters");
	if (len < (ssize_t)sizeof(answer))
		return fail_as(err, ERROR_TIMEOUT, "the VMM has not answered yet");
	*counters = answer.counters;
	counters->console_len = MIN(counters->console_len, CONSOLE_TAIL_BYTES);
	return true;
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
