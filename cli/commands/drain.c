#include <poll.h>
#include <stdio.h>

#include "cli/autostart.h"
#include "cli/command.h"
#include "cli/rest.h"
#include "cli/show.h"
#include "common/log.h"
#include "common/units.h"

#define ROUTE_DRAIN "/v1/drain"
#define POLL_MS 200

static bool is_in_state(const json_t *report, const char *state)
{
	return streq(json_get_text(report, "state") ?: "", state);
}

static long long count_of(const json_t *report, const char *key)
{
	return json_integer_value(json_object_get(report, key));
}

/* The caller frees it. */
static char *summarize(const json_t *report)
{
	return xasprintf("%s: %lld queued, %lld runs, %lld sandboxes running, %lld paused",
			 json_get_text(report, "state") ?: "?", count_of(report, "queued"),
			 count_of(report, "runs"), count_of(report, "sandboxes"),
			 count_of(report, "paused"));
}

static void tell_failures(const json_t *report)
{
	const json_t *failure;
	size_t i;

	json_array_foreach(json_object_get(report, "failures"), i, failure)
		log_line("%s %s", json_get_text(failure, "id") ?: "?",
			 json_get_text(failure, "message") ?: "?");
}

static int show_report(const struct args *args, const json_t *report)
{
	scoped_heap char *summary = summarize(report);

	if (args_value(args, OPTION_JSON)) {
		show_json(report);
	} else {
		tell_failures(report);
		show_line(summary);
	}
	return EXIT_SUCCESS;
}

/* It is no use waiting once all that is left has failed. */
static bool can_go_on(const json_t *report, int64_t deadline, struct error *err)
{
	const json_t *failures = json_object_get(report, "failures");
	long long left = count_of(report, "queued") + count_of(report, "runs") +
			 count_of(report, "sandboxes");
	bool is_stuck = left > 0 && left == (long long)json_array_size(failures);

	if (is_in_state(report, "serving"))
		return fail(err, "somebody has undone the drain, or restarted the daemon");
	if (!is_stuck && now_ms() < deadline)
		return true;
	tell_failures(report);
	return fail(err,
		    "the host is not empty %s, and is still draining; `mayfly kill` ends what "
		    "`mayfly ps` lists, and `mayfly drain --undo` takes work again",
		    is_stuck ? "and will not get so by itself" : "in time");
}

/* `reply` has the latest report. Each change is told in a line, which suits a log too. */
static bool await_empty(const struct site *site, int64_t deadline, struct rest_reply *reply,
			struct error *err)
{
	scoped_heap char *told = xstrdup("");

	while (!is_in_state(reply->body, "drained")) {
		char *summary = summarize(reply->body);

		if (!streq(summary, told))
			log_line("%s", summary);
		free(told);
		told = summary;
		if (!can_go_on(reply->body, deadline, err))
			return false;
		poll(NULL, 0, POLL_MS);
		if (!rest_send(site, REST_GET(ROUTE_DRAIN), reply, err))
			return false;
	}
	return true;
}

static bool check_options(const struct args *args, int64_t *deadline, struct error *err)
{
	const char *timeout = args_value(args, OPTION_DRAIN_TIME);
	const char *action = args_value(args, OPTION_SANDBOXES);
	bool begins = timeout || action || args_value(args, OPTION_NO_WAIT);
	int64_t ms = 0;

	if (begins + !!args_value(args, OPTION_UNDO) + !!args_value(args, OPTION_STATUS) > 1)
		return fail_as(err, ERROR_INVALID, "--undo and --status each stand alone");
	if (action && !streq(action, "pause") && !streq(action, "wait"))
		return fail_as(err, ERROR_INVALID, "--sandboxes: give pause or wait");
	if (timeout && !parse_duration(timeout, &ms, err))
		return fail_context(err, "--timeout");
	*deadline = timeout ? now_ms() + ms : NO_DEADLINE;
	return true;
}

static int drain(const struct args *args, struct error *err)
{
	const char *method = args_value(args, OPTION_UNDO)     ? "DELETE"
			     : args_value(args, OPTION_STATUS) ? "GET"
							       : "POST";
	bool begins = streq(method, "POST");
	scoped_json *body =
		begins ? json_pack("{s:s*}", "sandboxes", args_value(args, OPTION_SANDBOXES))
		       : NULL;
	scoped_reply reply = REST_NO_REPLY;
	struct site site;
	int64_t deadline;

	if (!check_options(args, &deadline, err) || !site_find(&site, err))
		return -1;
	if (site_hides_strays(&site)) {
		fail(err, "the system's sandboxes run without their daemon, which alone can pause "
			  "them; run `sudo systemctl start mayfly` first");
		return -1;
	}
	if (!autostart_send_unstarted(&site, REST_REQUEST(method, ROUTE_DRAIN, body), &reply, err))
		return -1;
	if (begins && !args_value(args, OPTION_NO_WAIT) &&
	    !await_empty(&site, deadline, &reply, err))
		return -1;
	return show_report(args, reply.body);
}

const struct command command_drain = {
	.name = "drain",
	.summary = "Empty the host, and keep it so",
	.forms = FORMS("[OPTIONS]", "--status", "--undo"),
	.details =
		"The daemon refuses new work with 503 and is no longer ready. Runs finish, those\n"
		"in the queue too, but one that still waits for its packages or its template\n"
		"may be refused. Sandboxes are paused, or with --sandboxes wait left to end.\n"
		"The command returns when no VM is left but the pool's unused ones. The drain\n"
		"goes on without it, until --undo or the daemon's exit. --status names the\n"
		"sandboxes that --undo could not resume. It fails if no daemon is running, since\n"
		"sandboxes can outlive theirs.\n",
	.options = OPTIONS(OPTION_SANDBOXES, OPTION_DRAIN_TIME, OPTION_NO_WAIT, OPTION_STATUS,
			   OPTION_UNDO, OPTION_JSON),
	.main = drain,
};
