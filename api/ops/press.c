#include "api/ops/press.h"

#include <stdio.h>
#include <string.h>

/* After printing it rests, so that pollers cannot take much of a CPU however fast things change. */
#define REST_FACTOR 100
#define REST_MAX_US 500000
#define AGES_LAST_US 500000

void edition_return(void *loan)
{
	struct edition *edition = loan;

	if (atomic_fetch_sub(&edition->users, 1) > 1)
		return;
	buf_release(&edition->text);
	free(edition);
}

void press_release(struct press *press)
{
	if (press->latest)
		edition_return(take(press->latest));
}

/* Takes `text`, unless it is what the latest has, whose ETag then stays good. */
static void publish(struct press *press, struct buf *text)
{
	const struct buf *old = press->latest ? &press->latest->text : NULL;
	uint64_t tag;

	if (old && old->len == text->len && memcmp(buf_text(old), buf_text(text), old->len) == 0)
		return;
	press_release(press);
	press->latest = NEW(struct edition);
	*press->latest = (struct edition){ .users = 1, .text = *text };
	*text = (struct buf){ 0 };
	random_fill(&tag, sizeof(tag));
	snprintf(press->latest->etag, sizeof(press->latest->etag), "\"%016lx\"", tag);
}

static void print(struct press *press, const struct manuscript *manuscript)
{
	int64_t begun_us = now_us();
	scoped_buf text = { 0 };

	manuscript->print(manuscript->context, &text);
	publish(press, &text);
	press->version = MAX(press->version, manuscript->version);
	press->printed_us = begun_us;

	int64_t took_us = now_us() - begun_us;

	press->rests_until_us = begun_us + took_us + MIN(took_us * REST_FACTOR, REST_MAX_US);
}

static bool is_due(const struct press *press, const struct manuscript *manuscript)
{
	bool is_behind = manuscript->version > press->version;

	if (manuscript->has_ages)
		return is_behind || now_us() - press->printed_us >= AGES_LAST_US;
	return is_behind && now_us() >= press->rests_until_us;
}

struct edition *press_lend(struct press *press, struct manuscript *manuscript)
{
	scoped_lock(&press->lock);

	if (!press->latest || is_due(press, manuscript))
		print(press, manuscript);
	if (manuscript->version == press->version)
		press->cursor = manuscript->cursor;
	manuscript->cursor = press->cursor;
	press->latest->users++;
	return press->latest;
}
