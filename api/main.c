/* mayflyd: the daemon. `mayfly serve` starts it, here or inside the emulated host. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "api/backup/stage.h"
#include "api/e2b/envd/bounds.h"
#include "api/lasting/shelter.h"
#include "api/listeners.h"
#include "api/network/policy.h"
#include "api/service_manager.h"
#include "common/log.h"
#include "common/paths.h"

#define DRAIN_POLL_MS 10
#define LAST_REPLIES_TIMEOUT SECONDS(5)

struct daemon {
	struct v1 v1;
	struct listeners *listeners;
	int signal_fd;
	bool signalled;
};

/* Comes before any thread, so that all of them inherit the mask. */
static int watch_signals(void)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void allow_many_files(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

/*
 * Our memory has keys and tenants' bytes. A limit of 0 would not stop a dump that goes to a
 * program; Linux takes 1 to mean that. Should a dump be made all the same, it gets no memory.
 */
static void forbid_core_dumps(void)
{
	struct error ignored;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 1, 1 });
	io_write_setting(AT_FDCWD, "/proc/self/coredump_filter", "0", &ignored);
}

static bool take_signal(struct daemon *daemon, int64_t deadline)
{
	struct signalfd_siginfo info;
	struct error ignored;

	if (!io_read(daemon->signal_fd, &info, sizeof(info), WAIT_UNTIL(deadline), &ignored))
		return false;
	daemon->signalled = true;
	return true;
}

static void await_reason_to_stop(struct daemon *daemon, int64_t idle_exit_ms)
{
	struct pollfd reasons[] = { { daemon->signal_fd, POLLIN, 0 },
				    { daemon->v1.shutdown_fd, POLLIN, 0 } };

	for (int64_t busy_at = 0;;) {
		int64_t now = now_ms(), requests_ended_at = listeners_idle_since(daemon->listeners);

		/* A detached run is work without a request. */
		busy_at = core_is_busy(daemon->v1.core) ? now
							: MAX(busy_at, MIN(requests_ended_at, now));

		int64_t deadline = idle_exit_ms ? busy_at + idle_exit_ms : NO_DEADLINE;

		if (deadline <= now ||
		    poll(reasons, ARRAY_LEN(reasons), timeout_until(deadline)) > 0)
			break;
	}
	take_signal(daemon, 0);
}

/* A second signal cancels the runs that the first would wait for. */
static void drain(struct daemon *daemon)
{
	struct core *core = daemon->v1.core;

	core_close(core, false);
	if (core->settings.pause_on_exit && core_is_busy(core))
		shelter_sandboxes(core);
	while (core_is_busy(core))
		if (take_signal(daemon, now_ms() + DRAIN_POLL_MS))
			core_close(core, true);

	int64_t deadline = now_ms() + LAST_REPLIES_TIMEOUT;

	while (listeners_idle_since(daemon->listeners) == NO_DEADLINE && now_ms() < deadline)
		take_signal(daemon, now_ms() + DRAIN_POLL_MS);
}

static bool serve_once(struct daemon *daemon, const struct daemon_options *options,
		       struct error *err)
{
	scoped(core) *core =
		stage_settle(options->core.home, err) ? core_start(&options->core, err) : NULL;

	daemon->v1.core = core;
	daemon->v1.signature_tries = bucket_full(SIGNATURE_TRIES_PER_S, SIGNATURE_TRIES_PER_S);

	scoped(listeners) *listeners = core ? listeners_start(options, &daemon->v1, err) : NULL;

	if (!listeners)
		return false;
	daemon->listeners = listeners;
	log_line("version " MAYFLY_VERSION " is ready");
	service_manager_report_ready();
	await_reason_to_stop(daemon, options->idle_exit_ms);
	drain(daemon);
	return true;
}

/* If anything else asked for the stop too, the restore is left to the next daemon. */
static bool stopped_only_to_restore(const struct daemon *daemon, const char *home)
{
	eventfd_t requests;

	return eventfd_read(daemon->v1.shutdown_fd, &requests) == 0 && requests == 1 &&
	       !daemon->signalled && stage_is_pending(home);
}

static bool serve(const struct daemon_options *options, struct error *err)
{
	scoped_fd int signal_fd = watch_signals();
	scoped_fd int shutdown_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	scoped_fd int lock_fd = path_lock_home(options->core.home, err);
	struct daemon daemon = { .v1 = { .url = options->url, .shutdown_fd = shutdown_fd },
				 .signal_fd = signal_fd };

	if (options->log_json)
		log_use_json();
	do
		if (lock_fd < 0 || !serve_once(&daemon, options, err))
			return false;
	while (stopped_only_to_restore(&daemon, options->core.home));
	return true;
}

/* `mayfly serve` learns from our output which file to bring into the emulated host. */
static bool check_policy(const struct network_settings *settings, struct error *err)
{
	scoped_policy policy = { 0 };

	if (!policy_read(&policy, settings, err))
		return false;
	if (policy.certificates_path)
		puts(policy.certificates_path);
	return true;
}

static bool follow(const struct daemon_options *options, struct error *err)
{
	return (listeners_check(options, err) &&
		(options->check_only ? check_policy(&options->core.network, err)
				     : serve(options, err))) ||
	       daemon_options_blame(options, err);
}

int main(int argc, char **argv)
{
	scoped_options options = { 0 };
	struct error err;

	umask(077);
	forbid_core_dumps();
	allow_many_files();
	json_object_seed(0);
	if (daemon_options_parse(&options, argc, argv, &err) && follow(&options, &err))
		return 0;
	log_line("%s", err.message);
	return 125;
}
