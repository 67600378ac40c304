#include "api/core/launcher.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/log.h"
#include "common/paths.h"
#include "common/scope.h"
#include "common/unix.h"

#define ANSWER_TIMEOUT SECONDS(30)

static const char *const feature_names[JAIL_FEATURE_COUNT] = {
	[JAIL_UID] = "uid",	    [JAIL_NAMESPACES] = "namespaces",
	[JAIL_ROOT] = "root",	    [JAIL_CAPABILITIES] = "capabilities",
	[JAIL_SECCOMP] = "seccomp", [JAIL_CGROUP] = "cgroup",
	[JAIL_SWAP] = "swap",
};

struct launcher {
	char *argument; /* or NULL */
	struct launcher_hello hello;
	struct jail_survey survey; /* the first process's */
	struct jail_gap gaps[JAIL_FEATURE_COUNT + 1];

	pthread_mutex_t lock; /* it serves one request at a time */
	pid_t pid;
	int sock; /* -1 if there is no process */
};

DEFINE_SCOPED(launcher, launcher_stop);

/* It gets none of our environment, so neither does a VMM. */
static bool spawn(struct launcher *launcher, struct error *err)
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
	errno = posix_spawn(&launcher->pid, path, &actions, NULL,
			    (char *[]){ path, launcher->argument, NULL }, (char *[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	if (errno != 0)
		return fail_errno(err, "cannot start %s", path);
	io_set_nonblocking(ours);
	launcher->sock = take_fd(&ours);
	return true;
}

static bool start_process(struct launcher *launcher, struct jail_survey *survey, struct error *err)
{
	if (!spawn(launcher, err))
		return false;
	return (unix_send(launcher->sock, &launcher->hello, sizeof(launcher->hello), NULL, err) &&
		io_read(launcher->sock, survey, sizeof(*survey), WAIT_FOR(ANSWER_TIMEOUT), err)) ||
	       fail(err, "mayfly-launcher did not start: %s", err->message);
}

static void kill_process(struct launcher *launcher)
{
	if (launcher->sock < 0)
		return;
	kill(launcher->pid, SIGKILL);
	waitpid(launcher->pid, NULL, 0);
	close_fd(&launcher->sock);
}

static bool replace_process(struct launcher *launcher, struct error *err)
{
	struct jail_survey survey;

	kill_process(launcher);
	if (!start_process(launcher, &survey, err))
		return false;
	for (size_t i = 0; i < JAIL_FEATURE_COUNT; i++)
		if (*survey.missing[i] && !*launcher->survey.missing[i])
			return fail(err, "the jail has lost \"%s\": %s", feature_names[i],
				    survey.missing[i]);
	return true;
}

static void note_gaps(struct launcher *launcher)
{
	struct jail_gap *gap = launcher->gaps;

	for (size_t i = 0; i < JAIL_FEATURE_COUNT; i++) {
		const char *reason = launcher->survey.missing[i];

		if (!*reason)
			continue;
		*gap++ = (struct jail_gap){ feature_names[i], reason };
		log_line("the jail lacks \"%s\": %s", feature_names[i], reason);
	}
}

struct launcher *launcher_start(const struct jail_settings *settings, struct error *err)
{
	scoped(launcher) *launcher = NEW(struct launcher);

	launcher->hello = (struct launcher_hello){
		.version = VMM_PROTOCOL_VERSION,
		.uids = { (uint32_t)settings->first_uid, (uint32_t)settings->uid_count },
	};
	launcher->argument = settings->shares_cgroup ? "--share-cgroup" : (char *)settings->cgroup;
	launcher->sock = -1;
	pthread_mutex_init(&launcher->lock, NULL);
	if (!start_process(launcher, &launcher->survey, err))
		return NULL;
	note_gaps(launcher);
	if (settings->required && launcher->gaps->feature) {
		fail(err,
		     "the jail is not complete, and --require-jail forbids running without it");
		return NULL;
	}
	return take(launcher);
}

void launcher_stop(struct launcher *launcher)
{
	struct error ignored;

	/* Its end of the socket closes as it exits. */
	if (launcher->sock >= 0 && shutdown(launcher->sock, SHUT_WR) == 0)
		io_wait(launcher->sock, 0, WAIT_FOR(ANSWER_TIMEOUT), &ignored);
	kill_process(launcher);
	free(launcher);
}

const struct jail_gap *launcher_gaps(const struct launcher *launcher)
{
	return launcher->gaps;
}

static bool send_request(struct launcher *launcher, const struct launch_request *request,
			 const struct unix_fds *fds, struct error *err)
{
	if (launcher->sock >= 0 && unix_send(launcher->sock, request, sizeof(*request), fds, err))
		return true;
	return replace_process(launcher, err) &&
	       unix_send(launcher->sock, request, sizeof(*request), fds, err);
}

static int take_next(struct unix_fds *fds, size_t *next)
{
	return *next < fds->count ? take_fd(&fds->fd[(*next)++]) : -1;
}

static bool ask(struct launcher *launcher, const struct launch_request *request,
		const struct unix_fds *fds, struct vmm_process *process, struct error *err)
{
	scoped_lock(&launcher->lock);
	scoped_fds received = { 0 };
	struct launch_reply reply;
	size_t next = 0;

	if (!send_request(launcher, request, fds, err) ||
	    !unix_receive(launcher->sock, &reply, sizeof(reply), &received,
			  WAIT_FOR(ANSWER_TIMEOUT), err)) {
		kill_process(launcher);
		return fail(err, "the launcher of VMs failed: %s", err->message);
	}
	if (reply.pid == 0)
		return fail_as(err, reply.has_ended ? ERROR_NOT_FOUND : ERROR_INTERNAL, "%.*s",
			       VMM_MESSAGE_BYTES, reply.message);
	if (!process)
		return true;

	process->pid = reply.pid;
	process->pidfd = take_next(&received, &next);
	process->cgroup_fd = reply.has_cgroup ? take_next(&received, &next) : -1;
	process->lease_fd = take_next(&received, &next);
	return true;
}

bool launcher_launch(struct launcher *launcher, const struct vm_size *size, int listener,
		     struct vmm_process *process, struct error *err)
{
	struct launch_request request = { LAUNCH_NEW, .size = *size };

	return ask(launcher, &request, &(struct unix_fds){ 1, { listener } }, process, err);
}

bool launcher_spare(struct launcher *launcher, const struct process_name *name,
		    struct vmm_process *process, struct error *err)
{
	struct launch_request request = { LAUNCH_SPARE, .name = *name };

	return ask(launcher, &request, NULL, process, err);
}
