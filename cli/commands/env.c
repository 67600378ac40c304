#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/env/door.h"
#include "cli/whole_file.h"
#include "common/io.h"

#define KEY_BYTES_MAX 200

/* Nothing is special between single quotes, so only a quote has to step outside them. */
static void print_export(const char *name, const char *value)
{
	printf("export %s='", name);
	for (; *value; value++) {
		if (*value == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*value);
	}
	puts("'");
}

static bool is_accepted(const struct ask *ask, const char *key)
{
	scoped_heap char *header = xasprintf("X-API-Key: %s", key);
	struct rest_request request = *REST_GET("/v1/status");
	scoped_reply reply = REST_NO_REPLY;
	struct error refused;

	request.headers = (const char *const[]){ header, NULL };
	return *key && ask_send(ask, &request, &reply, &refused);
}

static char *make_key(const struct ask *ask, const char *path, struct error *err)
{
	scoped_json *body = json_pack("{ss ss}", "tenant", "default", "label", "mayfly env");
	scoped_reply reply = REST_NO_REPLY;

	if (!ask_send(ask, REST_REQUEST("POST", "/v1/keys", body), &reply, err))
		return NULL;

	const char *key = json_get_text(reply.body, "secret") ?: "";
	scoped(whole_file) *file = whole_file_begin(path, err);

	return file && io_write(file->fd, key, strlen(key), WAIT_FOREVER, err) &&
			       whole_file_finish(file, WHOLE_FILE_REPLACE, err)
		       ? xstrdup(key)
		       : NULL;
}

/* The caller's own, or else one for the owner's tenant, which is used again while it works. */
static char *find_key(const struct ask *ask, const char *folder, struct error *err)
{
	const char *own = getenv("MAYFLY_API_KEY");
	scoped_heap char *path = xasprintf("%s/key", folder);
	scoped_buf kept = { 0 };
	struct error none;

	if (own && *own)
		return xstrdup(own);
	if (io_read_file(AT_FDCWD, path, KEY_BYTES_MAX, &kept, &none) &&
	    is_accepted(ask, buf_text(&kept)))
		return xstrdup(kept.data);
	return make_key(ask, path, err);
}

/* A sandbox's ports are names below the domain, which an address cannot have. */
static char *domain_of(const char *url)
{
	const char *scheme_end = strstr(url, "://");
	const char *host = scheme_end ? scheme_end + strlen("://") : url;
	bool is_loopback = starts_with(host, DOOR_LOOPBACK) || starts_with(host, "[::1]:");
	const char *rest = is_loopback ? strrchr(host, ':') : host;

	return xasprintf("%s%.*s", is_loopback ? "localhost" : "", (int)strcspn(rest, "/"), rest);
}

static bool print_all(const struct door *door, struct error *err)
{
	scoped_heap char *url = door_open(door, err);
	scoped_heap char *key = url ? find_key(&door->ask, door->folder, err) : NULL;

	if (!key)
		return false;

	scoped_heap char *domain = domain_of(url);

	print_export("MAYFLY_SOCKET", door->ask.site.socket);
	print_export("E2B_API_URL", url);
	print_export("E2B_SANDBOX_URL", url);
	print_export("E2B_VOLUME_API_URL", url);
	print_export("E2B_DOMAIN", domain);
	print_export("E2B_API_KEY", key);
	return true;
}

static int env(const struct args *args, struct error *err)
{
	scoped(door) *door = door_find(args, err);

	if (!door || !(args_value(args, OPTION_CLOSE) ? door_close : print_all)(door, err))
		return -1;
	return EXIT_SUCCESS;
}

const struct command command_env = {
	.name = "env",
	.summary = "Print the variables that lead other clients to the daemon",
	.forms = FORMS("[OPTIONS]"),
	.details =
		"Starts your private daemon if it is not running, so that this works:\n"
		"\n"
		"  eval \"$(mayfly env)\"\n"
		"  curl --unix-socket \"$MAYFLY_SOCKET\" http://localhost/v1/status\n"
		"  python3 written_for_e2b.py\n"
		"\n"
		"E2B's clients get the daemon's --listen address. If it has none, they get a\n"
		"loopback port that only you can use, which stays open until --close. Their key\n"
		"is MAYFLY_API_KEY, or else one that is made for the tenant \"default\".\n",
	.options = OPTIONS(OPTION_CLOSE, OPTION_ACCEL),
	.main = env,
};
