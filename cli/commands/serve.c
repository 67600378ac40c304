#include "cli/accel.h"
#include "cli/command.h"
#include "cli/sibling.h"
#include "cli/stamp.h"
#include "common/paths.h"

/* As the daemon sees them inside the emulated host. */
#define INNER_HOME "/state"
#define INNER_SOCKET "/run/api.sock"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* `words`, then the options that are the daemon's to judge. The caller frees the array. */
static const char **with_tuning(const char *const *words, const struct args *args)
{
	struct buf argv = { 0 };

	for (; *words; words++)
		buf_add(&argv, words, sizeof(*words));
	for (const struct arg *arg = args->given; arg->id; arg++) {
		if (arg->id == OPTION_ACCEL)
			continue;
		buf_add(&argv, &arg->name, sizeof(arg->name));
		if (!arg->is_flag)
			buf_add(&argv, &arg->value, sizeof(arg->value));
	}
	buf_add(&argv, words, sizeof(*words));
	return (const char **)(void *)argv.data;
}

static int become(const char *const *words, const struct args *args, struct error *err)
{
	scoped_heap const char **argv = with_tuning(words, args);

	sibling_exec(argv, err);
	return -1;
}

static int serve_emulated(const struct site *site, const struct args *args, struct error *err)
{
	scoped_heap const char **check = with_tuning(WORDS(SIBLING_DAEMON, "--check"), args);
	scoped_heap char *daemon = path_of_program(SIBLING_DAEMON);
	scoped_heap char *forward = xasprintf("%s=" INNER_SOCKET, site->socket);
	scoped_buf unused = { 0 };

	/* A mistyped option should not have to wait for a host to boot. The daemon names it. */
	int status = sibling_run(check, &unused, err);

	if (status != EXIT_SUCCESS)
		return status < 0 ? -1 : EXIT_MAYFLY;
	return become(WORDS(SIBLING_EMULATED_HOST, "--home", site->home, "--forward", forward, "--",
			    daemon, "--home", INNER_HOME, "--socket", INNER_SOCKET, "--emulated"),
		      args, err);
}

static int serve(const struct args *args, struct error *err)
{
	struct site site;
	enum accel accel;

	if (!accel_wanted(args, &accel, err) || !site_from_environment(&site, err) ||
	    !accel_settle(&accel, err))
		return -1;
	stamp_remove_stale(&site);
	if (accel == ACCEL_EMULATED)
		return serve_emulated(&site, args, err);
	return become(WORDS(SIBLING_DAEMON, "--home", site.home, "--socket", site.socket), args,
		      err);
}

const struct command command_serve = {
	.name = "serve",
	.summary = "Run the daemon in the foreground",
	.forms = FORMS("[OPTIONS]"),
	.details =
		"`mayfly run` starts a daemon by itself. Use this one to tune it, to watch its\n"
		"log, or under a service manager. It keeps its state in MAYFLY_HOME and listens\n"
		"on MAYFLY_SOCKET.\n"
		"\n"
		"Where KVM is missing or unusable, the daemon runs inside an emulated host. That\n"
		"is " ACCEL_EMULATION_CAVEAT "; --accel kvm fails instead.\n",
	.options =
		OPTIONS(OPTION_ACCEL, OPTION_POOL, OPTION_MAX_VMS, OPTION_MAX_MEMORY, OPTION_QUEUE,
			OPTION_QUEUE_TIMEOUT, OPTION_IDLE_EXIT, OPTION_REQUIRE_JAIL,
			OPTION_FIRST_UID, OPTION_UID_COUNT, OPTION_DISK_RATE, OPTION_DISK_REQUESTS),
	.main = serve,
};
