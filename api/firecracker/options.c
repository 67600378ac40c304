#include "api/firecracker/options.h"

#include <stdio.h>
#include <string.h>

#include "api/firecracker/bounds.h"
#include "api/firecracker/shapes.h"
#include "common/units.h"

#define INTO(member) .is_kept = true, .offset = offsetof(struct options, member)

static const struct option {
	const char *name;
	const char *value; /* what the help calls it; NULL for a flag */
	const char *help;  /* NULL to leave it out */
	const char *unsupported;
	bool is_kept;
	size_t offset;
} table[] = {
	{ "--api-sock", "PATH", "where to listen (/run/firecracker.socket)", INTO(api_sock) },
	{ "--config-file", "PATH", "start the VM that this JSON file describes",
	  INTO(config_file) },
	{ "--no-api", NULL, "listen nowhere; needs --config-file", INTO(no_api) },
	{ "--id", "ID", "the VM's name (anonymous-instance)", INTO(id) },
	{ "--log-path", "PATH", "a file or a FIFO for the log", INTO(log_path) },
	{ "--level", "LEVEL", "Off, Error, Warning, Info, Debug or Trace", INTO(level) },
	{ "--show-level", NULL, "put the level in each line of the log", INTO(show_level) },
	{ "--metrics-path", "PATH", "a file or a FIFO for the metrics", INTO(metrics_path) },
	{ "--http-api-max-payload-size", "N", "the most bytes in a request (51200)",
	  INTO(payload_size) },
	{ "--describe-snapshot", "PATH", "check a snapshot, and print its version",
	  INTO(describe_snapshot) },
	{ "--snapshot-version", NULL, "print the version of new snapshots",
	  INTO(snapshot_version) },
	{ "--version", NULL, "print the version of the API, and ours", INTO(version) },
	{ "--help", NULL, "print this", INTO(help) },
	{ "-h", INTO(help) },

	/* SDKs and the jailer pass these unasked. They change nothing; the jail always stays. */
	{ .name = "--no-seccomp" },
	{ .name = "--show-log-origin" },
	{ "--module", .value = "NAME" },
	{ "--mmds-size-limit", .value = "N" },
	{ "--start-time-us", .value = "N" },
	{ "--start-time-cpu-us", .value = "N" },
	{ "--parent-cpu-time-us", .value = "N" },

	{ "--seccomp-filter", .unsupported = "any seccomp filter but its own" },
	{ "--metadata", .unsupported = MMDS },
	{ "--boot-timer", .unsupported = "the boot timer" },
	{ "--enable-pci", .unsupported = "PCI" },
};

static const struct option *find(const char *arg, size_t len)
{
	for (const struct option *option = table; option < table + ARRAY_LEN(table); option++)
		if (strlen(option->name) == len && starts_with(arg, option->name))
			return option;
	return NULL;
}

/* Takes "--name", "--name VALUE" or "--name=VALUE" from the front of `*args`. */
static bool parse_one(struct options *options, char ***args, struct error *err)
{
	const char *arg = *(*args)++, *value = "";
	size_t len = strcspn(arg, "=");
	const struct option *option = find(arg, len);

	if (!option)
		return fail_as(err, ERROR_INVALID, "unknown option %.100s; see --help", arg);
	if (option->unsupported)
		return refuse_feature(option->unsupported, err) ||
		       fail_context(err, "%s", option->name);
	if (option->value)
		value = arg[len] ? arg + len + 1 : *(*args)++;
	if (option->value ? !value || !*value : arg[len] != '\0')
		return fail_as(err, ERROR_INVALID, "%s takes %s value", option->name,
			       option->value ? "a" : "no");
	if (option->is_kept)
		memcpy((char *)options + option->offset, &value, sizeof(value));
	return true;
}

bool options_parse(struct options *options, char **args, struct error *err)
{
	*options = (struct options){ .api_sock = "/run/firecracker.socket",
				     .id = "anonymous-instance",
				     .body_bytes_max = BODY_BYTES_DEFAULT };
	while (*args && !streq(*args, "--"))
		if (!parse_one(options, &args, err))
			return false;
	if (options->no_api && !options->config_file)
		return fail_as(err, ERROR_INVALID, "--no-api needs --config-file");
	if (strlen(options->id) > ID_BYTES_MAX ||
	    options->id[strspn(options->id, LETTERS_AND_DIGITS "-")])
		return fail_as(err, ERROR_INVALID, "--id takes 1 to %d letters, digits and hyphens",
			       ID_BYTES_MAX);
	return !options->payload_size ||
	       parse_count(options->payload_size, 1, REQUEST_BYTES_MAX, &options->body_bytes_max,
			   err) ||
	       fail_context(err, "--http-api-max-payload-size");
}

void options_print_help(void)
{
	puts("Usage: mayfly-firecracker [OPTION]...\n\n"
	     "Runs one microVM on Mayfly's VMM, behind Firecracker's API. The guest's serial\n"
	     "console is on standard input and output.\n");
	for (const struct option *option = table; option->help; option++)
		printf("  %s %-*s %s\n", option->name, 30 - (int)strlen(option->name),
		       option->value ?: "", option->help);
}
