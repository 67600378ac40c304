#include "api/options.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "api/host_memory.h"
#include "api/option_table.h"
#include "common/paths.h"
#include "common/unix.h"

#define POOL_MAX 1024
#define VMS_MAX 65536

/* A policy that is there but cannot be read, such as a dangling link, is an error later on. */
static void settle_network(struct daemon_options *options)
{
	struct core_settings *core = &options->core;
	struct stat info;

	core->network.emulated = core->emulated;
	if (core->network.policy_path || !core->home)
		return;
	snprintf(options->home_policy, sizeof(options->home_policy), "%s/" HOME_NETWORK_POLICY,
		 core->home);
	if (lstat(options->home_policy, &info) == 0)
		core->network.policy_path = options->home_policy;
}

static bool take_config(struct option *table, struct config_file *config, struct error *err)
{
	return !config->path || (config_file_read(config, config->path, err) &&
				 option_table_take_file(table, config, err));
}

/* A check cannot know of these: it runs outside the service, and so without its credentials. */
static bool has_all_to_serve(const struct daemon_options *options, struct error *err)
{
	const struct master_key_settings *keys = &options->core.master_key;

	if (!options->core.home || !options->socket)
		return fail_as(err, ERROR_INVALID,
			       "needs --home and --socket; `mayfly serve` gives them");
	return keys->old != OLD_KEY_OF_HOME || keys->is_outside ||
	       fail(err, "--old-master-key " MASTER_KEY_OF_HOME
			 " needs the new key, as --master-key FILE");
}

bool daemon_options_parse(struct daemon_options *options, int argc, char **argv, struct error *err)
{
	struct core_settings *core = &options->core;
	const char *master_key = NULL, *old_master_key = NULL;
	struct option table[] = {
		{ "--config", .path = &options->config.path, .not_in_file = "there is one file" },
		{ "--home", .path = &core->home, .not_in_file = "set MAYFLY_HOME" },
		{ "--socket", .path = &options->socket, .not_in_file = "set MAYFLY_SOCKET" },
		{ "--socket-group", .group = &options->socket_group },
		{ "--open-socket", .flag = &options->open_socket },
		{ "--listen", .text = &options->listen },
		{ "--url", .text = &options->url },
		{ "--tls-cert", .path = &options->tls_cert },
		{ "--tls-key", .path = &options->tls_key },
		{ "--master-key", .path = &master_key },
		{ "--old-master-key", .path = &old_master_key, .keyword = MASTER_KEY_OF_HOME },
		{ "--network", .path = &core->network.policy_path },
		{ "--ca-certificates", .path = &core->network.certificates_path,
		  .not_in_file = "the policy for networks names them" },
		{ "--keep-results", .duration = &core->keep_results_ms },
		{ "--keep-versions", .duration = &core->keep_versions_ms },
		{ "--pause-on-exit", .flag = &core->pause_on_exit },
		{ "--emulated", .flag = &core->emulated, .not_in_file = "set MAYFLY_ACCEL" },
		{ "--check", .flag = &options->check_only, .not_in_file = "run `mayflyd --check`" },
		{ "--pool", .count = &core->pool_size, .max = POOL_MAX },
		{ "--max-vms", .count = &core->capacity.vms, .min = 1, .max = VMS_MAX },
		{ "--max-memory", .mib = &core->capacity.memory_mib, .min = MEMORY_MIB_MIN },
		{ "--queue", .count = &core->capacity.queue, .max = CONNECTIONS_MAX },
		{ "--queue-timeout", .duration = &core->queue_timeout_ms },
		{ "--require-jail", .flag = &core->jail.required },
		{ "--cgroup", .path = &core->jail.cgroup },
		{ "--first-uid", .count = &core->jail.first_uid, .min = 1, .max = INT32_MAX },
		{ "--uid-count", .count = &core->jail.uid_count, .min = 1, .max = INT32_MAX },
		{ "--disk-rate", .mib = &core->disk_rates.mib, .min = 1 },
		{ "--disk-requests", .count = &core->disk_rates.requests, .min = 1,
		  .max = DISK_REQUEST_RATE_MAX },
		{ "--log-json", .flag = &options->log_json },
		{ "--log-requests", .flag = &options->log_requests },
		{ "--idle-exit", .duration = &options->idle_exit_ms },
		{ 0 },
	};

	*options = (struct daemon_options){
		.socket_group = NO_GROUP,
		.core.pool_size = 2,
		.core.capacity = { .vms = 64,
				   .memory_mib = host_memory_bytes() / MiB(1) / 5 * 4,
				   .queue = 256 },
		.core.keep_results_ms = RESULTS_KEPT_DEFAULT,
		.core.keep_versions_ms = VERSIONS_KEPT_DEFAULT,
		.core.queue_timeout_ms = SECONDS(60),
		.core.jail.first_uid = JAIL_FIRST_UID_DEFAULT,
		.core.jail.uid_count = JAIL_UID_COUNT_DEFAULT,
		.core.disk_rates = { DISK_MIB_RATE_DEFAULT, DISK_REQUEST_RATE_DEFAULT },
	};
	if (!option_table_take_words(table, argv + MIN(argc, 1), err) ||
	    !take_config(table, &options->config, err))
		return false;
	settle_network(options);
	return (master_key_find(&core->master_key, master_key, old_master_key, err) &&
		(options->check_only || has_all_to_serve(options, err))) ||
	       daemon_options_blame(options, err);
}

void daemon_options_release(struct daemon_options *options)
{
	config_file_release(&options->config);
}

/* How far into `message` it names the entry's option or file; SIZE_MAX if it does not. */
static size_t find_mention(const char *message, const struct config_entry *entry)
{
	scoped_heap char *option = xasprintf("--%s", entry->key);
	const char *place = entry->value[0] == '/' ? strstr(message, entry->value) : NULL;

	place = place ?: strstr(message, option);
	return place ? (size_t)(place - message) : SIZE_MAX;
}

/* A message names its cause before its fix, so the first mention counts. */
bool daemon_options_blame(const struct daemon_options *options, struct error *err)
{
	const struct config_file *config = &options->config;
	size_t first = SIZE_MAX;
	unsigned line = 0;

	for (size_t i = 0; i < config->count; i++) {
		size_t place = find_mention(err->message, &config->entries[i]);

		if (place < first) {
			first = place;
			line = config->entries[i].line;
		}
	}
	return line > 0 && config_file_blame(config, line, err);
}
