/*
 * mayfly-stopwatch SOCKET: the benchmark's client, on the host where the daemon runs. No Python,
 * shell or relay is on its clock, and every contender is timed by the same code.
 *
 * A connection brings a job in a FRAME_REQUEST, and gets FRAME_DONE with the result or an "error".
 * The job's "kind" is "pollers" (pollers.h), or names a contender (contender.h) for a race
 * (race.h). Each job has a process of its own, so it may change its root and leave its memory
 * behind.
 *
 * It runs whatever it is told to, so only its own user may connect.
 */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/frame.h"
#include "common/log.h"
#include "common/unix.h"
#include "tests/bench/stopwatch/pollers.h"
#include "tests/bench/stopwatch/race.h"

static const struct contender *const contenders[] = { &plain_process, &api_request, &own_vm,
						      &peer_vm };

static json_t *perform(int sock, struct error *err)
{
	scoped(frame_reader) *reader = frame_reader_new(sock);
	struct frame frame;
	scoped_json *job =
		frame_read(reader, &frame, PATIENCE, err) ? frame_json(&frame, err) : NULL;
	const char *kind = json_get_text(job, "kind") ?: "";

	if (!job)
		return NULL;
	if (streq(kind, "pollers"))
		return pollers_run(job, sock, err);
	for (size_t i = 0; i < ARRAY_LEN(contenders); i++)
		if (streq(kind, contenders[i]->kind))
			return race_run(contenders[i], job, err);
	fail(err, "there is no kind of job \"%s\"", kind);
	return NULL;
}

static bool answer(int sock)
{
	struct error err;

	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	scoped_json *result =
		perform(sock, &err) ?: json_pack("{so}", "error", json_text(err.message));

	return frame_write_json(sock, FRAME_DONE, result, PATIENCE, &err);
}

/* All of a job's trials are prepared before the first runs. */
static void allow_many_files(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

int main(int argc, char **argv)
{
	struct error err = { .message = "usage: mayfly-stopwatch SOCKET" };
	int listener = argc == 2 ? unix_listen(argv[1], 0600, &err) : -1;

	allow_many_files();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);
	while (listener >= 0 && io_wait(listener, POLLIN, WAIT_FOREVER, &err)) {
		scoped_fd int sock = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (sock >= 0 && fork() == 0)
			_exit(!answer(sock));
	}
	log_line("%s", err.message);
	return 1;
}
