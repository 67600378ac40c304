#include "api/ops/events.h"

#include "api/ops/routes.h"
#include "api/v1/fields.h"

#define HEARTBEAT SECONDS(15)
#define LOOK_UP_MS 500 /* for a hang-up or a shutdown */
#define GATHER_MS 100  /* between two writes, so that a run's events do not each wake a thread */
#define KEY_CHECK_PERIOD SECONDS(1)

struct subscriber {
	struct exchange *exchange;
	struct window *window;
	struct event_cursor cursor;
	bool follows;
	uint64_t last; /* where it ends, if it does not follow */
	bool has_begun;
	int64_t wrote_at, key_checked_at;
};

static void subscriber_free(void *state)
{
	scoped_heap struct subscriber *subscriber = state;

	if (subscriber->follows)
		window_end_stream(subscriber->window);
	window_close(subscriber->window);
}

static void add_mark(struct buf *out, const char *type, const struct event_cursor *cursor)
{
	char id[EVENT_ID_BYTES];
	scoped_json *mark =
		json_pack("{ss ss}", "id", event_cursor_to_id(cursor, id), "type", type);

	json_add_to_buf(out, mark);
	buf_add_text(out, "\n");
}

static void read_on(struct subscriber *subscriber, int64_t deadline, struct buf *out)
{
	struct event_cursor from = subscriber->cursor;
	scoped_buf events = { 0 };

	if (!bulletin_read_events(subscriber->window->bulletin, &subscriber->cursor, deadline,
				  &events))
		add_mark(out, "reset", &subscriber->cursor);
	else if (!subscriber->has_begun)
		add_mark(out, "started", &from);
	else if (events.len == 0 && now_ms() - subscriber->wrote_at >= HEARTBEAT)
		add_mark(out, "heartbeat", &from);
	buf_add(out, buf_text(&events), events.len);
	subscriber->has_begun = true;
}

/* A key that has been revoked is shown nothing more. */
static bool may_be_shown(struct subscriber *subscriber)
{
	if (now_ms() - subscriber->key_checked_at < KEY_CHECK_PERIOD)
		return true;
	subscriber->key_checked_at = now_ms();
	return access_still_holds(subscriber->exchange);
}

static bool is_behind(const struct subscriber *subscriber)
{
	struct event_cursor present = bulletin_present(subscriber->window->bulletin);

	return present.number - subscriber->cursor.number >= EVENTS_AT_ONCE;
}

static enum stream_step produce(void *state, struct buf *out)
{
	struct subscriber *subscriber = state;
	bool waits = subscriber->follows && subscriber->has_begun;
	struct wait gather = { subscriber->wrote_at + GATHER_MS, subscriber->exchange->client_fd };
	struct error gone;

	if (!subscriber->follows && subscriber->has_begun &&
	    subscriber->cursor.number >= subscriber->last)
		return STREAM_END;
	if (waits && (core_of(subscriber->exchange)->is_closed ||
		      (!is_behind(subscriber) && !io_pause(gather, &gone))))
		return STREAM_END;
	read_on(subscriber, waits ? now_ms() + LOOK_UP_MS : 0, out);
	if (out->len == 0)
		return STREAM_MORE;
	subscriber->wrote_at = now_ms();
	return may_be_shown(subscriber) ? STREAM_MORE : STREAM_END;
}

bool events_follow(struct exchange *exchange, struct error *err)
{
	scoped_json *query = fields_of_query(exchange, FIELDS("after", "follow"), err);
	const char *after = json_get_text(query, "after");
	scoped(window) *window = window_of(exchange);
	struct event_cursor cursor = bulletin_present(window->bulletin);
	uint64_t last = cursor.number;
	bool follows = true;

	if (!query || !query_flag(query, "follow", &follows, err) ||
	    (after && !event_cursor_parse(&cursor, after, err)) ||
	    (follows && !window_begin_stream(window, err)))
		return false;

	struct subscriber *subscriber = NEW(struct subscriber);

	*subscriber = (struct subscriber){ exchange, take(window), cursor,
					   follows,  last,	   .key_checked_at = now_ms() };
	return reply_stream(exchange, "application/x-ndjson", produce, subscriber, subscriber_free);
}
