/* The command line's options. Each is described once here, and a command lists those it takes. */
#pragma once

#include "common/error.h"
#include "common/scope.h"

enum option_id {
	OPTION_NONE, /* ends a list */
	OPTION_HELP,
	OPTION_JSON,
	OPTION_FORCE,
	OPTION_ACCEL,
	OPTION_QUIET,
	OPTION_CLOSE,
	OPTION_PRINT,

	/* A task and its VM. */
	OPTION_LANGUAGE,
	OPTION_CODE,
	OPTION_FILE,
	OPTION_OUT,
	OPTION_ENV,
	OPTION_TEMPLATE,
	OPTION_TIMEOUT,
	OPTION_MEMORY,
	OPTION_CPUS,
	OPTION_DISK,
	OPTION_DETACH,
	OPTION_FRESH,
	OPTION_IDEMPOTENCY_KEY,
	OPTION_SECRET,
	OPTION_PACKAGE,

	/* Its network. */
	OPTION_NET,
	OPTION_ALLOW,
	OPTION_DENY,
	OPTION_OFF,

	/* Workspaces. */
	OPTION_WORKSPACE,
	OPTION_SAVE_TO,
	OPTION_RECURSIVE,
	OPTION_VERSION,
	OPTION_BEFORE,

	/* Sandboxes. Some options are spelled as others are, and mean something else. */
	OPTION_LABELS,
	OPTION_LIFETIME,
	OPTION_IDLE,
	OPTION_MCP_TEMPLATE,
	OPTION_ON_TIMEOUT,
	OPTION_AUTO_RESUME,
	OPTION_NO_MEMORY,
	OPTION_DISCARD,
	OPTION_COUNT,
	OPTION_STATE,
	OPTION_KIND,
	OPTION_OF_TEMPLATE,
	OPTION_WITH_LABEL,

	/* Their commands. */
	OPTION_USER,
	OPTION_CWD,
	OPTION_TIME_LIMIT,
	OPTION_TTY,
	OPTION_BACKGROUND,
	OPTION_OPEN_INPUT,
	OPTION_INPUT,
	OPTION_TAG,

	/* Templates. */
	OPTION_BASE,
	OPTION_DOCKERFILE,
	OPTION_BUILD_ARG,
	OPTION_STEP_PACKAGE,
	OPTION_RUN,
	OPTION_STEP_USER,
	OPTION_WORKDIR,
	OPTION_START,
	OPTION_READY,
	OPTION_BUILD_TIME,
	OPTION_NO_NET,
	OPTION_IMAGE,

	/* Tenants, their keys and their records. */
	OPTION_QUOTA,
	OPTION_TENANT,
	OPTION_ROLE,
	OPTION_LABEL,
	OPTION_FROM,
	OPTION_TO,
	OPTION_AFTER,
	OPTION_KEY,

	/* Operating it. */
	OPTION_ONCE,
	OPTION_SORT,
	OPTION_SANDBOXES,
	OPTION_DRAIN_TIME,
	OPTION_NO_WAIT,
	OPTION_STATUS,
	OPTION_UNDO,

	/* The daemon's tuning. */
	OPTION_CONFIG,
	OPTION_SOCKET_GROUP,
	OPTION_OPEN_SOCKET,
	OPTION_LISTEN,
	OPTION_URL,
	OPTION_TLS_CERT,
	OPTION_TLS_KEY,
	OPTION_MASTER_KEY,
	OPTION_OLD_MASTER_KEY,
	OPTION_NETWORK,
	OPTION_KEEP_RESULTS,
	OPTION_KEEP_VERSIONS,
	OPTION_PAUSE_ON_EXIT,
	OPTION_POOL,
	OPTION_MAX_VMS,
	OPTION_MAX_MEMORY,
	OPTION_QUEUE,
	OPTION_QUEUE_TIMEOUT,
	OPTION_IDLE_EXIT,
	OPTION_REQUIRE_JAIL,
	OPTION_CGROUP,
	OPTION_FIRST_UID,
	OPTION_UID_COUNT,
	OPTION_DISK_RATE,
	OPTION_DISK_REQUESTS,
	OPTION_LOG_JSON,
	OPTION_LOG_REQUESTS,
};

#define OPTIONS(...) ((const enum option_id[]){ __VA_ARGS__, OPTION_HELP, OPTION_NONE })
#define NO_OPTIONS ((const enum option_id[]){ OPTION_HELP, OPTION_NONE })

struct option_form {
	const char *brief; /* or NULL */
	const char *name;
	const char *value; /* its name in the help; NULL if there is none */
	const char *help;
};

const struct option_form *args_form(enum option_id id);

/* Whether `word` is this option. `*attached` is then the value within the word, or NULL. */
bool args_match(const struct option_form *form, const char *word, const char **attached);

/* One use of an option. */
struct arg {
	enum option_id id;
	const char *name;  /* the long form, such as "--file" */
	const char *value; /* "" for an option that takes none */
	bool is_flag;	   /* it takes none */
};

/* The strings are those of the words that were parsed. */
struct args {
	struct arg *given; /* in order, up to an OPTION_NONE */
	char **operands;   /* up to a NULL */
	bool after_dashes; /* "--" ended the options */
};

#define ARGS_ANY_ORDER SIZE_MAX
#define ARGS_NUMBER_MAX (BIT(53) - 1)

/*
 * Parses `words`, which end with a NULL. "--name VALUE", "--name=VALUE", "-n VALUE" and "-nVALUE"
 * are the same. Whatever follows "--" is an operand, and so is whatever follows the first operand
 * past `mingled` of them, however much it looks like an option.
 */
struct args *args_parse(char **words, const enum option_id *accepted, size_t mingled,
			struct error *err);
void args_free(struct args *args);
DEFINE_SCOPED(args, args_free);

/* The value that the option was given last; NULL if it was not given. */
const char *args_value(const struct args *args, enum option_id id);

/* Reads the option as a whole number. Leaves `*number` alone if it was not given. */
bool args_number(const struct args *args, enum option_id id, long long *number, struct error *err);

/* Prints a line of help for each option. */
void args_print_help(const enum option_id *accepted);
