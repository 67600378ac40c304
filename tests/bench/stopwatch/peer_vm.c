#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <linux/vm_sockets.h>

#include "common/agent_protocol.h"
#include "tests/bench/stopwatch/http.h"
#include "tests/bench/stopwatch/spawn.h"
#include "tests/bench/stopwatch/steps.h"

#define SOCKET_RETRY_US 200
#define CID_MARK "{cid}"

struct peer_vm {
	char *folder, *api_path, *vsock_path;
	int log_fd;
	struct http api;
	uint32_t cid; /* 0 without vhost */
};

static bool is_alive(const struct trial *trial, struct error *err)
{
	siginfo_t end = { 0 };

	waitid(P_PID, (id_t)trial->pid, &end, WEXITED | WNOHANG | WNOWAIT);
	return end.si_pid == 0 || fail(err, "the VMM has ended, with the status %d", end.si_status);
}

/* A VMM that has just started has yet to listen. */
static int connect_soon(const struct trial *trial, const char *path, struct error *err)
{
	struct wait wait = PATIENCE;
	int sock;

	while ((sock = unix_connect(path, err)) < 0 && err->kind == ERROR_UNAVAILABLE &&
	       now_ms() < wait.deadline && is_alive(trial, err))
		usleep(SOCKET_RETRY_US);
	return sock;
}

/* Firecracker answers "OK PORT\n", or hangs up. The agent says nothing before it is asked. */
static int connect_by_socket(struct trial *trial, struct error *err)
{
	const struct peer_vm *vm = trial->own;
	scoped_fd int sock = connect_soon(trial, vm->vsock_path, err);
	scoped_heap char *request = xasprintf("CONNECT %d\n", AGENT_PORT);
	char reply[32];
	ssize_t len;

	if (sock < 0 || !io_write(sock, request, strlen(request), PATIENCE, err))
		return -1;
	while ((len = io_read_some(sock, reply, sizeof(reply), PATIENCE, err)) > 0)
		if (reply[len - 1] == '\n')
			return take_fd(&sock);
	return -1;
}

/*
 * It fails in three ways: before QEMU has the address, before the driver is up, and until listen().
 */
static int connect_by_vhost(struct trial *trial, struct error *err)
{
	const struct peer_vm *vm = trial->own;
	struct sockaddr_vm address = { AF_VSOCK, .svm_port = AGENT_PORT, .svm_cid = vm->cid };
	scoped_fd int sock = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (sock < 0) {
		fail_errno(err, "cannot make a vsock");
		return -1;
	}
	if (connect(sock, (struct sockaddr *)&address, sizeof(address)) < 0) {
		if (is_alive(trial, err))
			fail_as(err, ERROR_CLOSED, "the agent does not listen");
		return -1;
	}
	io_set_nonblocking(sock);
	return take_fd(&sock);
}

static bool call_api(struct trial *trial, const json_t *step, struct error *err)
{
	struct peer_vm *vm = trial->own;
	scoped_buf answer = { 0 };

	if (vm->api.sock < 0)
		vm->api.sock = connect_soon(trial, vm->api_path, err);
	return vm->api.sock >= 0 &&
	       http_call(&vm->api, json_get_text(step, "method"), json_get_text(step, "path"),
			 json_object_get(step, "body"), &answer, err);
}

static bool take_steps(struct trial *trial, const char *key, struct error *err)
{
	const struct peer_vm *vm = trial->own;
	const struct guest guest = { vm->cid ? connect_by_vhost : connect_by_socket, call_api };
	char log[600] = { 0 };

	if ((trial->pid || spawn_start(trial, vm->folder, vm->log_fd, err)) &&
	    steps_take(&guest, trial, key, err))
		return true;
	return fail(err, "%s\n%s", err->message,
		    pread(vm->log_fd, log, sizeof(log) - 1, 0) > 0 ? log : "");
}

static int create_in(const char *folder, const char *name)
{
	scoped_heap char *path = xasprintf("%s/%s", folder, name);

	return open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

/* Holes stay holes. The copy is written out now, so that the kernel will not do it on the clock. */
static bool copy_disk(const char *path, const char *folder, struct error *err)
{
	scoped_fd int from = open(path, O_RDONLY | O_CLOEXEC);
	scoped_fd int to = create_in(folder, "scratch");
	bool is_good = from >= 0 && to >= 0 && ftruncate(to, lseek(from, 0, SEEK_END)) == 0;

	for (off_t at = 0; is_good && (at = lseek(from, at, SEEK_DATA)) >= 0;) {
		size_t len = (size_t)(lseek(from, at, SEEK_HOLE) - at);

		is_good = copy_file_range(from, &at, to, &(off_t){ at }, len, 0) > 0;
	}
	return (is_good && fdatasync(to) == 0) || fail_errno(err, "cannot copy %s", path);
}

/* The addresses are the whole host's, so one that is drawn at random is nobody else's. */
static uint32_t draw_cid(json_t *argv)
{
	uint32_t cid;
	json_t *arg;
	size_t i;

	random_fill(&cid, sizeof(cid));
	cid = cid >> 2 | 1U << 30;
	json_array_foreach(argv, i, arg) {
		const char *text = json_string_value(arg), *mark = strstr(text, CID_MARK);

		if (mark)
			json_array_set_new(argv, i,
					   json_sprintf("%.*s%u%s", (int)(mark - text), text, cid,
							mark + strlen(CID_MARK)));
	}
	return cid;
}

static bool prepare(struct trial *trial, struct error *err)
{
	struct peer_vm *vm = trial->own = NEW(struct peer_vm);
	const json_t *job = trial->job;

	vm->folder = xasprintf("%s%zu", json_get_text(job, "folder"), trial->number);
	vm->api_path = xasprintf("%s/api", vm->folder);
	vm->vsock_path = xasprintf("%s/vsock", vm->folder);
	vm->api = HTTP_TO(vm->api_path);
	if (json_is_true(json_object_get(job, "vhost")))
		vm->cid = draw_cid(json_object_get(job, "argv"));
	mkdir(vm->folder, 0700);
	unlink(vm->api_path);
	unlink(vm->vsock_path);
	vm->log_fd = create_in(vm->folder, "log");
	if (vm->log_fd < 0)
		return fail_errno(err, "cannot make %s", vm->folder);
	return copy_disk(json_get_text(job, "scratch"), vm->folder, err) &&
	       (!json_object_get(job, "before") || take_steps(trial, "before", err));
}

static bool run(struct trial *trial, struct error *err)
{
	return take_steps(trial, "steps", err);
}

static bool finish(struct trial *trial, struct error *err)
{
	struct peer_vm *vm = trial->own;

	http_close(&vm->api);
	return kill(trial->pid, SIGKILL) == 0 || fail_errno(err, "cannot kill the VMM");
}

static void reap(struct trial *trial)
{
	scoped_heap struct peer_vm *vm = take(trial->own);

	spawn_reap(trial);
	http_close(&vm->api);
	close_fd(&vm->log_fd);
	free(vm->folder);
	free(vm->api_path);
	free(vm->vsock_path);
}

const struct contender peer_vm = { "peer vm", prepare, run, finish, reap };
