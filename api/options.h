/* mayflyd's command line and config file. `mayfly serve --help` describes them to users. */
#pragma once

#include <limits.h>

#include "api/core/core.h"
#include "common/config_file.h"

struct daemon_options {
	struct core_settings core;
	struct config_file config; /* the entries that are in force */
	const char *socket;
	gid_t socket_group;			 /* whose members count as the owner; or NO_GROUP */
	bool open_socket;			 /* every user may connect */
	const char *listen, *tls_cert, *tls_key; /* each may be NULL */
	const char *url;			 /* at which clients reach `listen`, or NULL */
	int64_t idle_exit_ms;			 /* 0 for never */
	bool check_only;
	bool log_json, log_requests;
	char home_policy[PATH_MAX];
};

#define scoped_options __attribute__((cleanup(daemon_options_release))) struct daemon_options

/*
 * The strings stay argv's. Master keys that are outside the home are read now, and only now.
 * Release it on failure too.
 */
bool daemon_options_parse(struct daemon_options *options, int argc, char **argv, struct error *err);
void daemon_options_release(struct daemon_options *options);

/* If `err` is about a setting that came from the config file, adds the line. Returns false. */
bool daemon_options_blame(const struct daemon_options *options, struct error *err);
