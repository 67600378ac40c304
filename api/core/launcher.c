#include "api/core/launcher.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/paths.h"
#include "common/scope.h"
#include "common/unix.h"

#define ANSWER_TIMEOUT SECONDS(30)

struct launcher {
	pthread_mutex_t lock; /* it serves one request at a time */
	pid_t pid;
	int sock; /* -1 if there is no process */
};

/* It gets none of our environment, so neither does a VMM. */
static bool start_process(struct launcher *launcher, struct error *err)
{
	scoped_heap char *path = path_of_program("mayfly-launcher");
	posix_spawn_file_actions_t actions;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "cannot make a socket pair");

	scoped_fd int ours = pair[0];
	scoped_fd int theirs = pair[1];

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	errno = posix_spawn(&launcher->pid, path, &actions, NULL, (char *[]){ path, NULL },
			    (char *[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	if (errno != 0)
		return fail_errno(err, "cannot start %s", path);
	launcher->sock = take_fd(&ours);
	return true;
}

static void stop_process(struct launcher *launcher)
{
	if (launcher->sock < 0)
		return;
	close_fd(&launcher->sock);
	kill(launcher->pid, SIGKILL);
	waitpid(launcher->pid, NULL, 0);
}

struct launcher *launcher_start(struct error *err)
{
	scoped_heap struct launcher *launcher = NEW(struct launcher);

	pthread_mutex_init(&launcher->lock, NULL);
	return start_process(launcher, err) ? take(launcher) : NULL;
}

void launcher_stop(struct launcher *launcher)
{
	stop_process(launcher);
	free(launcher);
}

static bool send_request(struct launcher *launcher, const struct vm_size *size, int listener,
			 struct error *err)
{
	struct launch_request request = { VMM_PROTOCOL_VERSION, *size };
	struct unix_fds fds = { 1, { listener } };

	if (launcher->sock >= 0 && unix_send(launcher->sock, &request, sizeof(request), &fds, err))
		return true;
	stop_process(launcher);
	return start_process(launcher, err) &&
	       unix_send(launcher->sock, &request, sizeof(request), &fds, err);
}

int launcher_launch(struct launcher *launcher, const struct vm_size *size, int listener,
		    struct error *err)
{
	scoped_lock(&launcher->lock);
	scoped_fds received = { 0 };
	struct vmm_reply reply;

	if (!send_request(launcher, size, listener, err) ||
	    !unix_receive(launcher->sock, &reply, sizeof(reply), &received,
			  WAIT_FOR(ANSWER_TIMEOUT), err)) {
		stop_process(launcher);
		fail(err, "the launcher of VMs failed: %s", err->message);
		return -1;
	}
	if (received.count == 1)
		return take_fd(&received.fd[0]);
	fail(err, "%.*s", VMM_MESSAGE_BYTES, reply.message);
	return -1;
}
