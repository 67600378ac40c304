#include "cli/accel.h"
#include "cli/command.h"
#include "cli/sibling.h"
#include "cli/stamp.h"
#include "common/paths.h"

/* As the daemon sees them inside the emulated host, where /run is in memory. */
#define INNER_HOME "/state"
#define INNER_SOCKET "/run/api.sock"
#define INNER_REMOTE_SOCKET "/run/remote.sock"
#define INNER_TLS_CERT "/run/tls-cert.pem"
#define INNER_TLS_KEY "/run/tls-key.pem"
#define INNER_MASTER_KEY "/run/master.key"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* An option that names something outside the emulated host, and how the relay brings that in. */
static const struct crossing {
	enum option_id option;
	const char *inner_value; /* what the daemon is given instead */
	const char *relay_option;
	const char *prefix; /* of the relay's OUT */
	const char *inner_path;
} crossings[] = {
	{ OPTION_LISTEN, "unix:" INNER_REMOTE_SOCKET, "--forward", "tcp:", INNER_REMOTE_SOCKET },
	{ OPTION_TLS_CERT, INNER_TLS_CERT, "--file", "", INNER_TLS_CERT },
	{ OPTION_TLS_KEY, INNER_TLS_KEY, "--file", "", INNER_TLS_KEY },
	{ OPTION_MASTER_KEY, INNER_MASTER_KEY, "--file", "", INNER_MASTER_KEY },
};

/* A sibling's command line. Zeroed is empty; it owns its words, and a NULL follows them. */
struct line {
	const char **words;
	size_t count;
};

#define scoped_line __attribute__((cleanup(line_release))) struct line

static void line_release(struct line *line)
{
	while (line->count > 0)
		free((char *)line->words[--line->count]);
	free(line->words);
}

static void add_words(struct line *line, const char *const *words)
{
	for (; *words; words++) {
		line->words = xreallocarray(line->words, line->count + 2, sizeof(*line->words));
		line->words[line->count++] = xstrdup(*words);
		line->words[line->count] = NULL;
	}
}

static const char *value_inside(const struct arg *arg)
{
	for (size_t i = 0; i < ARRAY_LEN(crossings); i++)
		if (crossings[i].option == arg->id)
			return crossings[i].inner_value;
	return arg->value;
}

/* Adds the options that are the daemon's to judge, for one that runs here or `inside`. */
static void add_tuning(struct line *line, const struct args *args, bool inside)
{
	for (const struct arg *arg = args->given; arg->id; arg++) {
		const char *value = inside ? value_inside(arg) : arg->value;

		if (arg->id != OPTION_ACCEL)
			add_words(line, WORDS(arg->name, arg->is_flag ? NULL : value));
	}
}

static void add_crossings(struct line *line, const struct args *args)
{
	for (const struct crossing *way = crossings; way < crossings + ARRAY_LEN(crossings);
	     way++) {
		const char *outside = args_value(args, way->option);

		if (!outside)
			continue;

		scoped_heap char *pair =
			xasprintf("%s%s=%s", way->prefix, outside, way->inner_path);

		add_words(line, WORDS(way->relay_option, pair));
	}
}

/* Returns the daemon's exit status, or -1. It names the mistake itself. */
static int check_tuning(const struct args *args, struct error *err)
{
	scoped_line line = { 0 };
	scoped_buf unused = { 0 };

	add_words(&line, WORDS(SIBLING_DAEMON, "--check"));
	add_tuning(&line, args, false);
	return sibling_run(line.words, &unused, err);
}

static int serve_emulated(const struct site *site, const struct args *args, struct error *err)
{
	scoped_heap char *daemon = path_of_program(SIBLING_DAEMON);
	scoped_heap char *forward = xasprintf("%s=" INNER_SOCKET, site->socket);
	scoped_line line = { 0 };

	/* A mistake should not wait for a host to boot, and inside nobody sees the real address. */
	int status = check_tuning(args, err);

	if (status != EXIT_SUCCESS)
		return status < 0 ? -1 : EXIT_MAYFLY;
	add_words(&line, WORDS(SIBLING_EMULATED_HOST, "--home", site->home, "--forward", forward));
	add_crossings(&line, args);
	add_words(&line, WORDS("--", daemon, "--home", INNER_HOME, "--socket", INNER_SOCKET,
			       "--emulated"));
	add_tuning(&line, args, true);
	sibling_exec(line.words, err);
	return -1;
}

static int serve_here(const struct site *site, const struct args *args, struct error *err)
{
	scoped_line line = { 0 };

	add_words(&line, WORDS(SIBLING_DAEMON, "--home", site->home, "--socket", site->socket));
	add_tuning(&line, args, false);
	sibling_exec(line.words, err);
	return -1;
}

static int serve(const struct args *args, struct error *err)
{
	struct site site;
	enum accel accel;

	if (!accel_wanted(args, &accel, err) || !site_from_environment(&site, err) ||
	    !accel_settle(&accel, err))
		return -1;
	stamp_remove_stale(&site);
	return (accel == ACCEL_EMULATED ? serve_emulated : serve_here)(&site, args, err);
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
		"Over TCP every caller needs a key, and any address but loopback needs TLS. An\n"
		"IPv6 address goes in brackets. Without --master-key, the daemon makes one in its\n"
		"home, beside the results that it protects.\n"
		"\n"
		"Where KVM is missing or unusable, the daemon runs inside an emulated host. That\n"
		"is " ACCEL_EMULATION_CAVEAT "; --accel kvm fails instead.\n",
	.options = OPTIONS(OPTION_ACCEL, OPTION_LISTEN, OPTION_TLS_CERT, OPTION_TLS_KEY,
			   OPTION_MASTER_KEY, OPTION_KEEP_RESULTS, OPTION_POOL, OPTION_MAX_VMS,
			   OPTION_MAX_MEMORY, OPTION_QUEUE, OPTION_QUEUE_TIMEOUT, OPTION_IDLE_EXIT,
			   OPTION_REQUIRE_JAIL, OPTION_FIRST_UID, OPTION_UID_COUNT,
			   OPTION_DISK_RATE, OPTION_DISK_REQUESTS),
	.main = serve,
};
