/* The log may hold millions of events, so each page is printed before the next is fetched. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/ask.h"
#include "cli/command.h"
#include "cli/route.h"
#include "common/units.h"

#define PAGE_EVENTS 1000 /* the most that the API gives at once */
#define SEQ_MAX (BIT(53) - 1)

static const struct show_column columns[] = {
	{ "SEQ", "seq", show_as_count },
	{ "TIME", "at", show_as_text },
	{ "ACTOR", "actor", show_as_text },
	{ "TENANT", "tenant", show_as_text },
	{ "ACTION", "action", show_as_text },
	{ "TARGET", "target", show_as_text },
	{ 0 },
};

/* Returns the events that follow `*after`, and moves that past them. The caller owns the array. */
static json_t *fetch_page(const struct ask *ask, const char *tenant, uint64_t *after,
			  struct error *err)
{
	scoped_heap char *query =
		xasprintf("/v1/audit?limit=%d&after=%" PRIu64, PAGE_EVENTS, *after);
	scoped_reply reply = REST_NO_REPLY;
	scoped_buf path = { 0 };
	json_t *event;
	size_t i;

	buf_add_text(&path, query);
	route_add_query(&path, "tenant", tenant);
	if (!ask_send(ask, REST_GET(buf_text(&path)), &reply, err))
		return NULL;

	json_t *events = json_object_get(reply.body, "events");

	json_array_foreach(events, i, event) {
		uint64_t seq = (uint64_t)json_integer_value(json_object_get(event, "seq"));

		if (seq <= *after)
			break;
		*after = seq;
	}
	if (json_is_array(events) && i == json_array_size(events))
		return json_incref(events);
	fail(err, "the daemon's audit events are missing or out of order");
	return NULL;
}

/* The pages add up to one object, as if the API had given all of the events at once. */
static void print_json_page(const json_t *events, bool is_first, bool is_last)
{
	scoped_buf text = { 0 };
	const json_t *event;
	size_t i;

	json_array_foreach(events, i, event) {
		buf_add_text(&text, is_first && i == 0 ? "" : ",");
		json_add_to_buf(&text, event);
	}
	printf("%s%s%s", is_first ? "{\"events\":[" : "", buf_text(&text), is_last ? "]}\n" : "");
}

static int audit(const struct args *args, struct error *err)
{
	const char *start = args_value(args, OPTION_AFTER);
	struct show_pages table = { .columns = columns };
	uint64_t after = 0;
	struct ask ask;

	if (start && !parse_count(start, 0, SEQ_MAX, &after, err)) {
		fail_context(err, "--after");
		return -1;
	}
	if (!ask_prepare(&ask, args, err))
		return -1;
	for (bool is_first = true, is_last = false; !is_last && !ferror(stdout); is_first = false) {
		scoped_json *events =
			fetch_page(&ask, args_value(args, OPTION_TENANT), &after, err);

		if (!events)
			return -1;
		is_last = json_array_size(events) < PAGE_EVENTS;
		if (args_value(args, OPTION_JSON))
			print_json_page(events, is_first, is_last);
		else
			show_page(&table, events);
	}
	return EXIT_SUCCESS;
}

const struct command command_audit = {
	.name = "audit",
	.summary = "Show who did what, oldest first",
	.forms = FORMS("[OPTIONS]"),
	.details =
		"Lists every change, and every refusal by role. ACTOR is a key's id, or `owner`.\n"
		"To see only what is new, give --after the last SEQ that you have seen.\n",
	.options = OPTIONS(OPTION_TENANT, OPTION_AFTER, OPTION_JSON),
	.main = audit,
};
