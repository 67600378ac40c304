#include "api/ops/polls.h"

#include <string.h>

#include "api/ops/lists.h"
#include "api/ops/routes.h"

struct reader {
	struct monitor *monitor;
	struct window *window;
};

/* RFC 9110, 13.1.2: the comparison is the weak one. Our tags have no comma or quote inside. */
bool polls_is_current(const struct exchange *exchange, const char *etag)
{
	const char *known = exchange_header(exchange, "If-None-Match");

	return known && (streq(known, "*") || strstr(known, strchr(etag, '"')));
}

bool polls_reply_unchanged(struct exchange *exchange, const char *etag)
{
	struct reply_head head = { 304, 0, (const char *[]){ POLL_HEADERS(etag), NULL } };

	return reply_lent(exchange, &head, NULL);
}

static enum topic sandboxes_topic(bool has_runs)
{
	return has_runs ? TOPIC_SANDBOXES : TOPIC_LASTING;
}

char *polls_weak_etag(const struct exchange *exchange, bool has_runs)
{
	scoped(window) *window = window_of(exchange);
	struct event_cursor cursor;
	uint64_t version = bulletin_version(window->bulletin, sandboxes_topic(has_runs), &cursor);

	return xasprintf("W/\"%s-%lu\"", cursor.epoch, version);
}

/* The exchange has it until its reply has been sent. */
static const struct edition *borrow(struct exchange *exchange, enum topic topic,
				    struct manuscript *manuscript)
{
	scoped(window) *window = window_of(exchange);
	struct reader reader = { monitor_of(exchange), window };

	manuscript->context = &reader;
	manuscript->version = bulletin_version(window->bulletin, topic, &manuscript->cursor);
	exchange->state = press_lend(&window->press[topic], manuscript);
	exchange->release = edition_return;
	manuscript->context = NULL;
	return exchange->state;
}

static void print_sandboxes(void *context, struct buf *out)
{
	const struct reader *reader = context;

	lists_print_sandboxes(reader->monitor, reader->window->tenant, out);
}

static void print_lasting(void *context, struct buf *out)
{
	const struct reader *reader = context;

	lists_print_lasting(reader->monitor, reader->window->tenant, out);
}

bool polls_try_sandboxes(struct exchange *exchange, bool has_runs, const char *etag)
{
	struct manuscript manuscript = { .print = has_runs ? print_sandboxes : print_lasting,
					 .has_ages = true };
	const struct buf *text = &borrow(exchange, sandboxes_topic(has_runs), &manuscript)->text;
	const char *headers[] = { POLL_HEADERS(etag), "Content-Type", "application/json", NULL };

	return text->len > 0 &&
	       reply_lent(exchange, &(struct reply_head){ 200, text->len, headers }, text->data);
}

static bool reply_edition(struct exchange *exchange, enum topic topic,
			  void (*print)(void *reader, struct buf *out))
{
	struct manuscript manuscript = { .print = print };
	const struct edition *edition = borrow(exchange, topic, &manuscript);
	bool is_current = polls_is_current(exchange, edition->etag);
	char id[EVENT_ID_BYTES];
	const char *headers[] = { POLL_HEADERS(edition->etag),
				  "Mayfly-Event-Id",
				  event_cursor_to_id(&manuscript.cursor, id),
				  "Content-Type",
				  is_current ? NULL : "application/json",
				  NULL };
	struct reply_head head = { is_current ? 304 : 200, edition->text.len, headers };

	return reply_lent(exchange, &head, edition->text.data);
}

static void print_vms(void *context, struct buf *out)
{
	const struct reader *reader = context;

	lists_print_vms(reader->monitor, reader->window->tenant, out);
}

bool polls_vms(struct exchange *exchange, struct error *err)
{
	(void)err;
	monitor_note_watcher(monitor_of(exchange));
	return reply_edition(exchange, TOPIC_VMS, print_vms);
}

static void print_runs(void *context, struct buf *out)
{
	const struct reader *reader = context;

	buf_add_text(out, "{\"runs\":");
	bulletin_print_runs(reader->window->bulletin, out);
	buf_add_text(out, "}\n");
}

bool polls_runs(struct exchange *exchange, struct error *err)
{
	(void)err;
	return reply_edition(exchange, TOPIC_RUNS, print_runs);
}

static void print_history(void *context, struct buf *out)
{
	const struct reader *reader = context;
	scoped_heap char *head =
		xasprintf("{\"interval_s\":%ld,\"samples\":", HISTORY_INTERVAL / 1000);

	buf_add_text(out, head);
	bulletin_print_history(reader->window->bulletin, out);
	buf_add_text(out, "}\n");
}

bool polls_history(struct exchange *exchange, struct error *err)
{
	(void)err;
	return reply_edition(exchange, TOPIC_HISTORY, print_history);
}
