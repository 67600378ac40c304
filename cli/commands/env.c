#include <stdio.h>

#include "cli/autostart.h"
#include "cli/command.h"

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

static int env(const struct args *args, struct error *err)
{
	scoped_reply status = REST_NO_REPLY;
	struct site site;
	enum accel accel;

	if (!accel_wanted(args, &accel, err) || !site_find(&site, err))
		return -1;
	if (site.is_private && !autostart_send(&site, accel, REST_GET("/v1/status"), &status, err))
		return -1;
	print_export("MAYFLY_SOCKET", site.socket);
	return EXIT_SUCCESS;
}

const struct command command_env = {
	.name = "env",
	.summary = "Print the variables that lead other clients to the daemon",
	.forms = FORMS("[OPTIONS]"),
	.details = "Starts your private daemon if it is not running, so that this works:\n"
		   "\n"
		   "  eval \"$(mayfly env)\"\n"
		   "  curl --unix-socket \"$MAYFLY_SOCKET\" http://localhost/v1/status\n",
	.options = OPTIONS(OPTION_ACCEL),
	.main = env,
};
