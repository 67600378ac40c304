/*
 * mayfly-firecracker: one VM behind Firecracker's API and command line.
 *
 * This process parses the HTTP and opens whatever the caller names. The VMM is the daemon's own, in
 * the same jail, and gets descriptors and a description over the same control socket.
 */
#include <fcntl.h>
#include <signal.h>
#include <sodium/core.h>
#include <stdio.h>

#include "api/firecracker/bounds.h"
#include "api/firecracker/config_file.h"
#include "api/firecracker/front.h"
#include "api/firecracker/options.h"
#include "api/firecracker/shapes.h"
#include "api/firecracker/snapshot_file.h"
#include "common/log.h"

/* Firecracker's exit statuses. */
enum { EXIT_BAD_SYSCALL = 148, EXIT_BAD_ARGUMENTS = 153, EXIT_HUNG_UP = 156 };

static int complain(const struct error *err, int status)
{
	log_line("%s", err->message);
	return status;
}

static int describe_snapshot(const char *path)
{
	scoped_buf state = { 0 };
	struct error err;
	scoped_json *blueprint = path ? snapshot_file_read(path, &state, &err) : NULL;

	if (path && !blueprint)
		return complain(&err, EXIT_FAILURE);
	printf("v%d.0.0\n", SNAPSHOT_FILE_VERSION);
	return EXIT_SUCCESS;
}

static bool open_journal(struct journal *journal, const struct options *options, struct error *err)
{
	scoped_json *asked = json_pack("{s:s?, s:s?, s:b}", "log_path", options->log_path, "level",
				       options->level, "show_level", options->show_level != NULL);
	scoped_json *metrics = json_pack("{s:s?}", "metrics_path", options->metrics_path);

	if (!asked || !metrics)
		return fail(err, "--log-path, --level and --metrics-path must be UTF-8");

	scoped_json *logger = shape_check(logger_shape, asked, NULL, err);

	return logger && journal_set_logger(journal, logger, err) &&
	       (!options->metrics_path || journal_set_metrics(journal, metrics, err));
}

/* Whoever calls early waits for the lock, and so finds the config file's VM running. */
static bool begin(struct front *front, const struct options *options, struct error *err)
{
	struct instance *instance = front->instance;
	scoped_lock(&instance->lock);

	if (!open_journal(&instance->journal, options, err) ||
	    (!options->no_api && !front_start(front, options->api_sock, err)))
		return false;
	return !options->config_file || (config_file_apply(instance, options->config_file, err) &&
					 instance_boot(instance, err));
}

/* True, with an exit status, if the VM has ended. */
static bool has_ended(struct instance *instance, int *status)
{
	scoped_lock(&instance->lock);
	struct error why;
	enum vmm_fate fate = instance->vmm ? vmm_fate(instance->vmm, &why) : VMM_LIVES;

	if (fate == VMM_LIVES)
		return false;
	if (fate == VMM_SHUT_DOWN) {
		journal_log(&instance->journal, JOURNAL_INFO, "the guest has shut down");
		*status = EXIT_SUCCESS;
		return true;
	}
	fail_context(&why, "the VM has ended");
	journal_log(&instance->journal, JOURNAL_ERROR, "%s", why.message);
	*status = complain(&why, fate == VMM_BROKE_FILTER ? EXIT_BAD_SYSCALL : EXIT_FAILURE);
	return true;
}

static void flush_metrics(struct instance *instance)
{
	scoped_lock(&instance->lock);
	struct error err;

	if (!instance_flush_metrics(instance, &err))
		journal_log(&instance->journal, JOURNAL_ERROR, "%s", err.message);
}

/* Returns an exit status, or minus the signal that has come to end us. */
static int watch(struct instance *instance, const sigset_t *signals)
{
	const struct timespec interval = { .tv_sec = METRICS_INTERVAL / SECONDS(1) };
	int status;

	for (;;) {
		int signal = sigtimedwait(signals, NULL, &interval);

		if (signal < 0)
			flush_metrics(instance);
		else if (signal != SIGCHLD)
			return signal == SIGHUP ? EXIT_HUNG_UP : -signal;
		else if (has_ended(instance, &status))
			return status;
	}
}

/* Hears an ending signal while the watcher waits for the lock or the VMM, and frees it for it. */
struct lookout {
	const struct instance *instance;
	sigset_t endings;
	pthread_t watcher;
};

static void *look_out(void *context)
{
	const struct lookout *lookout = context;
	int signal;

	sigwait(&lookout->endings, &signal);
	pthread_kill(lookout->watcher, signal);
	instance_cancel(lookout->instance);
	return NULL;
}

static int watch_with_lookout(struct instance *instance, const sigset_t *signals)
{
	struct lookout lookout = { instance, *signals, pthread_self() };
	struct error err;
	pthread_t thread;

	sigdelset(&lookout.endings, SIGCHLD);
	errno = pthread_create(&thread, NULL, look_out, &lookout);
	if (errno != 0) {
		fail_errno(&err, "cannot start a thread for signals");
		return complain(&err, EXIT_FAILURE);
	}

	int status = watch(instance, signals);

	pthread_cancel(thread);
	pthread_join(thread, NULL);
	return status;
}

/* One that we were started deaf to stays so, as nohup expects. */
static sigset_t claim_signals(void)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction action;
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals, endings[i]);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return signals;
}

/* Otherwise a drive could get a standard stream's number, and the console's output with it. */
static void fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			exit(EXIT_FAILURE);
}

static int run(const struct options *options)
{
	sigset_t signals = claim_signals();
	struct instance instance;
	struct front front = { .instance = &instance, .body_bytes_max = options->body_bytes_max };
	struct error err;

	if (!instance_open(&instance, options->id, &err))
		return complain(&err, EXIT_FAILURE);

	int status = begin(&front, options, &err) ? watch_with_lookout(&instance, &signals)
						  : complain(&err, EXIT_FAILURE);

	instance_close(&instance);
	front_stop(&front);
	if (status < 0) {
		raise(-status);
		pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	}
	return status < 0 ? 128 - status : status; /* a namespace's init survives its own signal */
}

int main(int argc, char **argv)
{
	struct options options;
	struct error err;

	fill_standard_streams();
	if (argc < 1 || sodium_init() < 0)
		return EXIT_FAILURE;
	if (!options_parse(&options, argv + 1, &err))
		return complain(&err, EXIT_BAD_ARGUMENTS);
	if (options.help)
		options_print_help();
	else if (options.version) /* programs read the first line */
		puts("Firecracker v" FIRECRACKER_VERSION
		     "\n\nThat is the API. This is Mayfly " MAYFLY_VERSION ".");
	else if (options.snapshot_version || options.describe_snapshot)
		return describe_snapshot(options.describe_snapshot);
	else
		return run(&options);
	return EXIT_SUCCESS;
}
