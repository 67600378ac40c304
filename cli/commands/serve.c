#include <string.h>

#include "cli/accel.h"
#include "cli/command.h"
#include "cli/sibling.h"
#include "cli/stamp.h"
#include "common/config_file.h"
#include "common/paths.h"

/* As the daemon sees them inside the emulated host, where /run is in memory. */
#define INNER_HOME "/state"
#define INNER_CONFIG "/run/mayfly.conf"
#define INNER_SOCKET "/run/api.sock"
#define INNER_REMOTE_SOCKET "/run/remote.sock"
#define INNER_TLS_CERT "/run/tls-cert.pem"
#define INNER_TLS_KEY "/run/tls-key.pem"
#define INNER_MASTER_KEY "/run/master.key"
#define INNER_OLD_MASTER_KEY "/run/old-master.key"
#define INNER_NETWORK_POLICY "/run/network.json"
#define INNER_CA_CERTIFICATES "/run/ca-certificates.pem"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* An option that names something outside the emulated host, and how the relay brings that in. */
static const struct crossing {
	enum option_id option;
	const char *name;
	const char *inner_path;
	const char *credential; /* systemd's, which stands in for the option; or NULL */
} crossings[] = {
	{ OPTION_CONFIG, "--config", INNER_CONFIG, NULL },
	{ OPTION_LISTEN, "--listen", INNER_REMOTE_SOCKET, NULL },
	{ OPTION_TLS_CERT, "--tls-cert", INNER_TLS_CERT, NULL },
	{ OPTION_TLS_KEY, "--tls-key", INNER_TLS_KEY, NULL },
	{ OPTION_MASTER_KEY, "--master-key", INNER_MASTER_KEY, "master-key" },
	{ OPTION_OLD_MASTER_KEY, "--old-master-key", INNER_OLD_MASTER_KEY, "old-master-key" },
	{ OPTION_NETWORK, "--network", INNER_NETWORK_POLICY, NULL },
};

/* Options that an emulated host cannot honour. */
static const enum option_id only_here[] = { OPTION_SOCKET_GROUP, OPTION_OPEN_SOCKET,
					    OPTION_CGROUP };

/* What the user asks for. The daemon judges the values; we only look some up. */
struct settings {
	const struct args *args;
	const struct config_file *config;
};

static const char *setting(const struct settings *settings, enum option_id option)
{
	const char *key = args_form(option)->name + strlen("--");
	const struct config_entry *entry = config_file_find(settings->config, key);

	return args_value(settings->args, option) ?: entry ? entry->value : NULL;
}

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

static bool crosses(enum option_id option)
{
	for (size_t i = 0; i < ARRAY_LEN(crossings); i++)
		if (crossings[i].option == option)
			return true;
	return false;
}

/* Here, since in an emulated host the daemon does not see the address. Loopback is among "any". */
static void add_usual_url(struct line *line, const struct settings *settings)
{
	const char *listen = setting(settings, OPTION_LISTEN);
	const char *colon = listen ? strrchr(listen, ':') : NULL;

	if (!listen || setting(settings, OPTION_URL))
		return;

	bool is_any = starts_with(listen, "0.0.0.0:") || starts_with(listen, "[::]:");
	scoped_heap char *url =
		xasprintf("%s://%s%s", setting(settings, OPTION_TLS_CERT) ? "https" : "http",
			  is_any  ? "localhost"
			  : colon ? ""
				  : "127.0.0.1:",
			  is_any ? colon : listen);

	add_words(line, WORDS("--url", url));
}

/* Adds the options that are the daemon's to judge, but for one `inside` not those that cross. */
static void add_tuning(struct line *line, const struct settings *settings, bool inside)
{
	for (const struct arg *arg = settings->args->given; arg->id; arg++)
		if (arg->id != OPTION_ACCEL && !(inside && crosses(arg->id)))
			add_words(line, WORDS(arg->name, arg->is_flag ? NULL : arg->value));
	add_usual_url(line, settings);
}

/* The caller frees the path. NULL if there is no such credential. */
static char *find_credential(const char *name)
{
	const char *folder = getenv("CREDENTIALS_DIRECTORY");
	scoped_heap char *path =
		name && folder && *folder ? xasprintf("%s/%s", folder, name) : NULL;

	return path && (access(path, F_OK) == 0 || errno != ENOENT) ? take(path) : NULL;
}

/* What stands in for an option that is not given, or NULL. The caller frees the path. */
static char *find_default(const struct crossing *way, const struct site *site)
{
	return way->option == OPTION_NETWORK ? site_network_policy(site)
					     : find_credential(way->credential);
}

static void bring_in(struct line *relay, struct line *daemon, const struct crossing *way,
		     const char *outside)
{
	bool is_port = way->option == OPTION_LISTEN;
	scoped_heap char *pair =
		xasprintf("%s%s=%s", is_port ? "tcp:" : "", outside, way->inner_path);
	scoped_heap char *inside = xasprintf("%s%s", is_port ? "unix:" : "", way->inner_path);

	add_words(relay, WORDS(is_port ? "--forward" : "--file", pair));
	add_words(daemon, WORDS(way->name, inside));
}

static void add_crossing(struct line *relay, struct line *daemon, const struct crossing *way,
			 const struct site *site, const struct settings *settings)
{
	scoped_heap char *fallback = find_default(way, site);
	const char *outside = setting(settings, way->option) ?: fallback;

	if (!outside)
		return;
	if (way->option == OPTION_OLD_MASTER_KEY && streq(outside, "home"))
		add_words(daemon, WORDS(way->name, outside)); /* no file, and inside already */
	else
		bring_in(relay, daemon, way, outside);
}

/*
 * Returns the daemon's exit status, or -1. It names the mistake itself. `certificates` gets the
 * path of those that the network's policy names, if any.
 */
static int check_tuning(const struct site *site, const struct settings *settings,
			struct buf *certificates, struct error *err)
{
	scoped_heap char *policy = site_network_policy(site);
	scoped_line line = { 0 };

	add_words(&line, WORDS(SIBLING_DAEMON, "--check"));
	if (policy && !setting(settings, OPTION_NETWORK))
		add_words(&line, WORDS("--network", policy));
	add_tuning(&line, settings, false);

	int status = sibling_run(line.words, certificates, err);

	if (certificates->len > 0)
		buf_truncate(certificates, certificates->len - strlen("\n"));
	return status;
}

static bool check_emulable(const struct settings *settings, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(only_here); i++)
		if (setting(settings, only_here[i]))
			return fail_as(err, ERROR_INVALID,
				       "%s needs this machine's own KVM; leave it out for an "
				       "emulated host",
				       args_form(only_here[i])->name);
	return true;
}

static int serve_emulated(const struct site *site, const struct settings *settings,
			  struct error *err)
{
	static const struct crossing of_certificates = { .name = "--ca-certificates",
							 .inner_path = INNER_CA_CERTIFICATES };
	scoped_heap char *daemon = path_of_program(SIBLING_DAEMON);
	scoped_heap char *forward = xasprintf("%s=" INNER_SOCKET, site->socket);
	scoped_buf certificates = { 0 };
	scoped_line line = { 0 };
	scoped_line inner = { 0 };

	/* A mistake should not wait for a host to boot, and inside nobody sees the real address. */
	int status = check_tuning(site, settings, &certificates, err);

	if (status != EXIT_SUCCESS)
		return status < 0 ? -1 : EXIT_MAYFLY;
	if (!check_emulable(settings, err))
		return -1;
	add_words(&line, WORDS(SIBLING_EMULATED_HOST, "--home", site->home, "--forward", forward));

	/* No VM outlives the host that it runs on. */
	add_words(&inner, WORDS("--net", "--", daemon, "--home", INNER_HOME, "--socket",
				INNER_SOCKET, "--emulated", "--pause-on-exit"));
	for (size_t i = 0; i < ARRAY_LEN(crossings); i++)
		add_crossing(&line, &inner, &crossings[i], site, settings);
	if (certificates.len > 0)
		bring_in(&line, &inner, &of_certificates, certificates.data);
	add_tuning(&inner, settings, true);
	add_words(&line, inner.words);
	sibling_exec(line.words, err);
	return -1;
}

static int serve_here(const struct site *site, const struct settings *settings, struct error *err)
{
	scoped_line line = { 0 };

	add_words(&line, WORDS(SIBLING_DAEMON, "--home", site->home, "--socket", site->socket));
	add_tuning(&line, settings, false);
	sibling_exec(line.words, err);
	return -1;
}

static int serve(const struct args *args, struct error *err)
{
	const char *config_path = args_value(args, OPTION_CONFIG);
	scoped_config config = { 0 };
	struct settings settings = { args, &config };
	struct site site;
	enum accel accel;

	if (config_path && !config_file_read(&config, config_path, err))
		return -1;
	if (!accel_wanted(args, &accel, err) || !site_from_environment(&site, err) ||
	    !accel_settle(&accel, err))
		return -1;
	stamp_remove_stale(&site);
	return (accel == ACCEL_EMULATED ? serve_emulated : serve_here)(&site, &settings, err);
}

const struct command command_serve = {
	.name = "serve",
	.summary = "Run the daemon in the foreground",
	.forms = FORMS("[OPTIONS]"),
	.details =
		"`mayfly run` starts a daemon by itself. Use this one to tune it, to watch its\n"
		"log, or under a service manager. It keeps its state in MAYFLY_HOME and listens\n"
		"on MAYFLY_SOCKET. A config file's keys are the options below but for --accel,\n"
		"without their dashes; `mayflyd --check --config FILE` checks one.\n"
		"\n"
		"Over TCP every caller needs a key, and any address but loopback needs TLS. An\n"
		"IPv6 address goes in brackets. Without --master-key, the daemon makes one in its\n"
		"home, beside the data that it protects. Under systemd, the credentials\n"
		"master-key and old-master-key stand in for the options of those names.\n"
		"\n"
		"The policy for networks is by default network.json in MAYFLY_HOME, if that is\n"
		"there. It caps what VMs may reach, and names a proxy, mirrors and certificates.\n"
		"\n"
		"Where KVM is missing or unusable, the daemon runs inside an emulated host. That\n"
		"is " ACCEL_EMULATION_CAVEAT "; --accel kvm fails instead.\n",
	.options = OPTIONS(OPTION_CONFIG, OPTION_ACCEL, OPTION_SOCKET_GROUP, OPTION_OPEN_SOCKET,
			   OPTION_LISTEN, OPTION_URL, OPTION_TLS_CERT, OPTION_TLS_KEY,
			   OPTION_MASTER_KEY, OPTION_OLD_MASTER_KEY, OPTION_NETWORK,
			   OPTION_KEEP_RESULTS, OPTION_KEEP_VERSIONS, OPTION_PAUSE_ON_EXIT,
			   OPTION_POOL, OPTION_MAX_VMS, OPTION_MAX_MEMORY, OPTION_QUEUE,
			   OPTION_QUEUE_TIMEOUT, OPTION_IDLE_EXIT, OPTION_REQUIRE_JAIL,
			   OPTION_CGROUP, OPTION_FIRST_UID, OPTION_UID_COUNT, OPTION_DISK_RATE,
			   OPTION_DISK_REQUESTS, OPTION_LOG_JSON, OPTION_LOG_REQUESTS),
	.main = serve,
};
