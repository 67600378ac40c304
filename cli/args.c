#include "cli/args.h"

#include <stdio.h>
#include <string.h>

#include "common/units.h"

static const struct option_form forms[] = {
	[OPTION_HELP] = { "-h", "--help", NULL, "show this help" },
	[OPTION_JSON] = { NULL, "--json", NULL, "print one JSON object, as the API has it" },
	[OPTION_FORCE] = { NULL, "--force", NULL, "go ahead where it would wait or refuse" },
	[OPTION_ACCEL] = { NULL, "--accel", "MODE", "auto (default), kvm or emulated" },
	[OPTION_QUIET] = { "-q", "--quiet", NULL, "print only the ids" },
	[OPTION_CLOSE] = { NULL, "--close", NULL, "close the loopback port, and print nothing" },
	[OPTION_PRINT] = { NULL, "--print", NULL, "print a link, and open no browser" },

	[OPTION_LANGUAGE] = { "-l", "--language", "NAME", "python, node or bash" },
	[OPTION_CODE] = { "-c", "--code", "CODE", "the program's source, in place of FILE" },
	[OPTION_FILE] = { "-f", "--file", "PATH[:DEST]", "copy a file or folder in; repeatable" },
	[OPTION_OUT] = { "-o", "--out", "DIR", "bring back the files it made or changed" },
	[OPTION_ENV] = { "-e", "--env", "NAME[=VALUE]", "set a variable, or pass on yours" },
	[OPTION_TEMPLATE] = { "-t", "--template", "NAME", "the VM's image (default base)" },
	[OPTION_TIMEOUT] = { NULL, "--timeout", "DURATION", "such as 90s or 1h (default 5m)" },
	[OPTION_MEMORY] = { NULL, "--memory", "SIZE", "such as 256M or 2G (default 512M)" },
	[OPTION_CPUS] = { NULL, "--cpus", "N", "virtual CPUs (default 1)" },
	[OPTION_DISK] = { NULL, "--disk", "SIZE", "room for what it writes (default 2G)" },
	[OPTION_DETACH] = { "-d", "--detach", NULL, "print the run's id and leave it running" },
	[OPTION_FRESH] = { NULL, "--fresh", NULL, "use no pre-started interpreter" },
	[OPTION_IDEMPOTENCY_KEY] = { NULL, "--idempotency-key", "KEY",
				     "with --detach: a repeat starts nothing" },
	[OPTION_SECRET] = { NULL, "--secret", "NAME", "set a variable to that secret; repeatable" },
	[OPTION_PACKAGE] = { NULL, "--package", "KIND:NAME",
			     "pip:, npm: or apt:; cached; repeatable" },

	[OPTION_NET] = { NULL, "--net", NULL, "let it reach the public internet" },
	[OPTION_ALLOW] = { NULL, "--allow", "RULE,...", "only these: NAME, *.DOMAIN, CIDR; :PORT" },
	[OPTION_DENY] = { NULL, "--deny", "RULE,...", "with --net: all but these" },
	[OPTION_OFF] = { NULL, "--off", NULL, "take its network away" },

	[OPTION_WORKSPACE] = { "-w", "--workspace", "NAME[:rw]",
			       "at /workspace; read-only unless :rw" },
	[OPTION_SAVE_TO] = { NULL, "--save-to", "DIR", "commit its output files to the workspace" },
	[OPTION_RECURSIVE] = { "-r", "--recursive", NULL, "all that a folder holds" },
	[OPTION_VERSION] = { NULL, "--version", "N", "as it was then (default the latest)" },
	[OPTION_BEFORE] = { NULL, "--before", "N", "only the versions older than this one" },

	[OPTION_LABELS] = { NULL, "--label", "KEY=VALUE", "to find it by; repeatable" },
	[OPTION_LIFETIME] = { NULL, "--timeout", "DURATION", "its lifetime, such as 90s or 1h" },
	[OPTION_IDLE] = { NULL, "--idle", "DURATION",
			  "pause it when unused this long (default 5m)" },
	[OPTION_MCP_TEMPLATE] = { "-t", "--template", "NAME",
				  "the VM's image (default interpreter)" },
	[OPTION_ON_TIMEOUT] = { NULL, "--on-timeout", "ACTION", "kill (default) or pause" },
	[OPTION_AUTO_RESUME] = { NULL, "--auto-resume", NULL, "resume it whenever it is used" },
	[OPTION_NO_MEMORY] = { NULL, "--no-memory", NULL,
			       "only its files; its processes are lost" },
	[OPTION_DISCARD] = { NULL, "--discard", NULL, "drop a sandbox's writes to its workspace" },
	[OPTION_COUNT] = { "-n", "--count", "N", "how many (default 1)" },
	[OPTION_STATE] = { NULL, "--state", "STATE,...", "only these, such as running,paused" },
	[OPTION_KIND] = { NULL, "--kind", "KIND", "only this kind: run or sandbox" },
	[OPTION_OF_TEMPLATE] = { "-t", "--template", "NAME", "only those made from it" },
	[OPTION_WITH_LABEL] = { NULL, "--label", "KEY=VALUE",
				"only those that have it; repeatable" },

	[OPTION_USER] = { "-u", "--user", "NAME", "as this user of the guest (default user)" },
	[OPTION_CWD] = { NULL, "--cwd", "DIR", "where it starts (default the user's home)" },
	[OPTION_TIME_LIMIT] = { NULL, "--timeout", "DURATION", "such as 90s or 1h (default none)" },
	[OPTION_TTY] = { "-t", "--tty", NULL, "give it a terminal" },
	[OPTION_BACKGROUND] = { "-d", "--detach", NULL,
				"print the command's id and leave it running" },
	[OPTION_OPEN_INPUT] = { "-i", "--input", NULL, "with --detach: keep its input open" },
	[OPTION_INPUT] = { "-i", "--input", NULL, "pass it your input, and the end of that" },
	[OPTION_TAG] = { NULL, "--tag", "TEXT", "to know it by in `mayfly command ls`" },

	[OPTION_BASE] = { NULL, "--from", "TEMPLATE", "or image, in place of FROM (default base)" },
	[OPTION_DOCKERFILE] = { NULL, "--dockerfile", "PATH", "in place of CONTEXT/Dockerfile" },
	[OPTION_BUILD_ARG] = { NULL, "--build-arg", "NAME[=VALUE]", "the value of an ARG" },
	[OPTION_STEP_PACKAGE] = { NULL, "--package", "KIND:NAME",
				  "pip:, npm: or apt:; repeatable" },
	[OPTION_RUN] = { NULL, "--run", "COMMAND", "run it in a shell; repeatable" },
	[OPTION_STEP_USER] = { "-u", "--user", "USER[:GROUP]", "for later steps, and for runs" },
	[OPTION_WORKDIR] = { NULL, "--workdir", "DIR", "where later steps and runs start" },
	[OPTION_START] = { NULL, "--start", "COMMAND", "is already running in each of its VMs" },
	[OPTION_READY] = { NULL, "--ready", "COMMAND", "succeeds once that has started" },
	[OPTION_BUILD_TIME] = { NULL, "--timeout", "DURATION", "for all of the work (default 1h)" },
	[OPTION_NO_NET] = { NULL, "--no-net", NULL, "give the steps no network" },
	[OPTION_IMAGE] = { NULL, "--image", "NAME", "which one, if the archive has several" },

	[OPTION_QUOTA] = { NULL, "--quota", "NAME=VALUE", "a whole number, or none; repeatable" },
	[OPTION_TENANT] = { NULL, "--tenant", "NAME", "for this tenant alone" },
	[OPTION_ROLE] = { NULL, "--role", "ROLE", "tenant (default), dashboard or operator" },
	[OPTION_LABEL] = { NULL, "--label", "TEXT", "a note of what the key is for" },
	[OPTION_FROM] = { NULL, "--from", "TIME", "the period's start (default this month's)" },
	[OPTION_TO] = { NULL, "--to", "TIME", "its end (default now)" },
	[OPTION_AFTER] = { NULL, "--after", "SEQ", "only the events after this one" },
	[OPTION_KEY] = { NULL, "--key", "FILE", "the backup's own key: 32 random bytes" },

	[OPTION_ONCE] = { NULL, "--once", NULL, "print it once, as it is without a terminal" },
	[OPTION_SORT] = { NULL, "--sort", "KEY", "cpu (default), memory, disk, net or age" },
	[OPTION_SANDBOXES] = { NULL, "--sandboxes", "ACTION", "pause (default) or wait" },
	[OPTION_DRAIN_TIME] = { NULL, "--timeout", "DURATION",
				"stop waiting then (default never)" },
	[OPTION_NO_WAIT] = { "-d", "--detach", NULL, "begin it, and do not wait" },
	[OPTION_STATUS] = { NULL, "--status", NULL, "only tell how far it has come" },
	[OPTION_UNDO] = { NULL, "--undo", NULL, "take work again, and resume what it paused" },

	[OPTION_CONFIG] = { NULL, "--config", "FILE", "lines of KEY = VALUE; options win over it" },
	[OPTION_SOCKET_GROUP] = { NULL, "--socket-group", "GROUP",
				  "its members use the socket as the owner" },
	[OPTION_OPEN_SOCKET] = { NULL, "--open-socket", NULL,
				 "let other users connect, with a key" },
	[OPTION_LISTEN] = { NULL, "--listen", "[ADDRESS:]PORT",
			    "serve TCP too (default address 127.0.0.1)" },
	[OPTION_URL] = { NULL, "--url", "URL", "how clients reach that; `mayfly env` prints it" },
	[OPTION_TLS_CERT] = { NULL, "--tls-cert", "FILE",
			      "the TCP listener's certificates, as PEM" },
	[OPTION_TLS_KEY] = { NULL, "--tls-key", "FILE", "their private key, as PEM" },
	[OPTION_MASTER_KEY] = { NULL, "--master-key", "FILE",
				"32 random bytes that wrap every tenant's key" },
	[OPTION_OLD_MASTER_KEY] = { NULL, "--old-master-key", "FILE",
				    "the one to change over from, or `home`" },
	[OPTION_NETWORK] = { NULL, "--network", "FILE", "your policy for every VM's network" },
	[OPTION_KEEP_RESULTS] = { NULL, "--keep-results", "DURATION",
				  "after a run's end (default 1d)" },
	[OPTION_KEEP_VERSIONS] = { NULL, "--keep-versions", "DURATION",
				   "of workspaces, once replaced (default 7d)" },
	[OPTION_PAUSE_ON_EXIT] = { NULL, "--pause-on-exit", NULL,
				   "pause sandboxes until the next start" },
	[OPTION_POOL] = { NULL, "--pool", "N", "VMs kept ready (default 2)" },
	[OPTION_MAX_VMS] = { NULL, "--max-vms", "N", "VMs at once (default 64)" },
	[OPTION_MAX_MEMORY] = { NULL, "--max-memory", "SIZE",
				"for all VMs (default 80% of the host's)" },
	[OPTION_QUEUE] = { NULL, "--queue", "N", "runs that may wait for room (default 256)" },
	[OPTION_QUEUE_TIMEOUT] = { NULL, "--queue-timeout", "DURATION",
				   "how long each may wait (default 60s)" },
	[OPTION_IDLE_EXIT] = { NULL, "--idle-exit", "DURATION",
			       "exit after this long idle (default never)" },
	[OPTION_REQUIRE_JAIL] = { NULL, "--require-jail", NULL,
				  "refuse to start without the whole jail" },
	[OPTION_CGROUP] = { NULL, "--cgroup", "DIR", "a delegated one, for the VMs alone" },
	[OPTION_FIRST_UID] = { NULL, "--first-uid", "N",
			       "of the VMMs' range (default 1900000000)" },
	[OPTION_UID_COUNT] = { NULL, "--uid-count", "N", "uids in that range (default 65536)" },
	[OPTION_DISK_RATE] = { NULL, "--disk-rate", "SIZE",
			       "a second, for each disk (default 1G)" },
	[OPTION_DISK_REQUESTS] = { NULL, "--disk-requests", "N",
				   "a second, for each disk (default 50000)" },
	[OPTION_LOG_JSON] = { NULL, "--log-json", NULL, "write the log as JSON lines" },
	[OPTION_LOG_REQUESTS] = { NULL, "--log-requests", NULL, "log every request" },
};

const struct option_form *args_form(enum option_id id)
{
	return &forms[id];
}

bool args_match(const struct option_form *form, const char *word, const char **attached)
{
	size_t len = strlen(form->name);

	if (starts_with(word, form->name) && (word[len] == '\0' || word[len] == '=')) {
		*attached = word[len] ? word + len + 1 : NULL;
		return true;
	}
	if (form->brief && starts_with(word, form->brief)) {
		*attached = word[2] ? word + 2 : NULL;
		return true;
	}
	return false;
}

/* Takes one option, and its value, off the front of `*words`. */
static bool take_option(char ***words, const enum option_id *accepted, struct arg *arg,
			struct error *err)
{
	const char *word = *(*words)++;
	const char *value = NULL;

	while (*accepted && !args_match(&forms[*accepted], word, &value))
		accepted++;
	if (!*accepted)
		return fail_as(err, ERROR_INVALID, "unknown option %.*s", (int)strcspn(word, "="),
			       word);

	const struct option_form *form = &forms[*accepted];

	if (!form->value && value)
		return fail_as(err, ERROR_INVALID, "%s takes no value", form->name);
	if (form->value && !value && !**words)
		return fail_as(err, ERROR_INVALID, "%s needs a value: %s %s", word, word,
			       form->value);
	if (!value)
		value = form->value ? *(*words)++ : "";
	*arg = (struct arg){ *accepted, form->name, value, !form->value };
	return true;
}

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1];
}

struct args *args_parse(char **words, const enum option_id *accepted, size_t mingled,
			struct error *err)
{
	scoped(args) *args = NEW(struct args);
	size_t count = 0;

	while (words[count])
		count++;

	struct arg *arg = args->given = xcalloc(count + 1, sizeof(*arg));
	char **operand = args->operands = xcalloc(count + 1, sizeof(*operand));

	while (*words && !args->after_dashes && (size_t)(operand - args->operands) <= mingled) {
		if (streq(*words, "--")) {
			args->after_dashes = true;
			words++;
		} else if (!is_option(*words)) {
			*operand++ = *words++;
		} else if (!take_option(&words, accepted, arg++, err)) {
			return NULL;
		}
	}
	while (*words)
		*operand++ = *words++;
	return take(args);
}

void args_free(struct args *args)
{
	free(args->given);
	free(args->operands);
	free(args);
}

const char *args_value(const struct args *args, enum option_id id)
{
	const char *value = NULL;

	for (const struct arg *arg = args->given; arg->id; arg++)
		if (arg->id == id)
			value = arg->value;
	return value;
}

bool args_number(const struct args *args, enum option_id id, long long *number, struct error *err)
{
	const char *text = args_value(args, id);
	uint64_t count;

	if (!text)
		return true;
	if (!parse_count(text, 0, ARGS_NUMBER_MAX, &count, err))
		return fail_context(err, "%s", forms[id].name);
	*number = (long long)count;
	return true;
}

void args_print_help(const enum option_id *accepted)
{
	for (; *accepted; accepted++) {
		const struct option_form *form = &forms[*accepted];
		scoped_heap char *spelling =
			xasprintf("%s %s", form->name, form->value ? form->value : "");

		printf("  %2s%c %-26s%s\n", form->brief ? form->brief : "", form->brief ? ',' : ' ',
		       spelling, form->help);
	}
}
