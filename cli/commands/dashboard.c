#include <string.h>

#include "cli/command.h"
#include "cli/env/browser.h"
#include "cli/env/door.h"
#include "common/log.h"

/* A browser sends no fragment to a server, so the ticket is in nobody's log. */
static char *make_link(const struct args *args, struct error *err)
{
	scoped(door) *door = door_find(args, err);
	scoped_heap char *url = door ? door_open(door, err) : NULL;
	scoped_json *body = json_pack("{sb}", "ticket", true);
	scoped_reply reply = REST_NO_REPLY;

	if (!url || !ask_send(&door->ask, REST_REQUEST("POST", "/v1/session", body), &reply, err))
		return NULL;

	const char *ticket = json_get_text(reply.body, "secret");

	if (ticket && !strpbrk(ticket, "\r\n") && !strpbrk(url, "\r\n"))
		return xasprintf("%s%sdashboard/#ticket=%s", url, ends_with(url, "/") ? "" : "/",
				 ticket);
	fail(err, "the daemon's ticket or URL makes no sense");
	return NULL;
}

static int dashboard(const struct args *args, struct error *err)
{
	scoped_heap char *link = make_link(args, err);
	struct error no_browser;

	if (!link)
		return -1;
	if (args_value(args, OPTION_PRINT)) {
		show_line(link);
	} else if (browser_open(link, &no_browser)) {
		link[strcspn(link, "#")] = '\0';
		show_line(link);
	} else {
		log_line("%s; open this link, which works once, within 5 minutes",
			 no_browser.message);
		show_line(link);
	}
	return EXIT_SUCCESS;
}

const struct command command_dashboard = {
	.name = "dashboard",
	.summary = "Watch and steer the VMs in a browser",
	.forms = FORMS("[OPTIONS]"),
	.details = "Opens $BROWSER, or else your desktop's, and signs it in for 12 hours: as\n"
		   "MAYFLY_API_KEY, or else as the daemon's owner. Where there is no browser it\n"
		   "prints a link that works once, within 5 minutes.\n"
		   "\n"
		   "The page is at the daemon's --listen address. If it has none, it is on a\n"
		   "loopback port that only you can use, until `mayfly env --close`.\n",
	.options = OPTIONS(OPTION_PRINT, OPTION_ACCEL),
	.main = dashboard,
};
