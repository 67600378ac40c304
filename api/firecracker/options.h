/* Firecracker's command line. */
#pragma once

#include "common/error.h"

/* Each is NULL if it was not given and has no default. A flag that was given is "". */
struct options {
	const char *help, *version, *snapshot_version, *describe_snapshot;
	const char *api_sock, *id, *config_file, *no_api, *payload_size;
	const char *log_path, *level, *show_level, *metrics_path;
	uint64_t body_bytes_max;
};

bool options_parse(struct options *options, char **args, struct error *err);
void options_print_help(void);
