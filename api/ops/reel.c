#include "api/ops/reel.h"

#include <assert.h>
#include <string.h>

#include "common/scope.h"

void reel_release(struct reel *reel)
{
	for (size_t i = 0; i < MIN(reel->end, reel->capacity); i++)
		free(reel->texts[i]);
	free(take(reel->texts));
	free(take(reel->items));
}

void reel_add(struct reel *reel, const void *item)
{
	size_t place = reel->end % reel->capacity;

	if (place == reel->room) {
		reel->room = MIN(2 * reel->room + 8, reel->capacity);
		reel->items = xreallocarray(reel->items, reel->room, reel->item_bytes);
		reel->texts = xreallocarray(reel->texts, reel->room, sizeof(char *));
	}
	if (reel->end++ >= reel->capacity)
		free(reel->texts[place]);
	reel->texts[place] = NULL;
	memcpy(reel->items + place * reel->item_bytes, item, reel->item_bytes);
}

uint64_t reel_start(const struct reel *reel)
{
	return reel->end - MIN(reel->end, reel->capacity);
}

const char *reel_text(struct reel *reel, uint64_t number)
{
	size_t place = number % reel->capacity;

	assert(number >= reel_start(reel) && number < reel->end);
	if (!reel->texts[place]) {
		scoped_json *value = reel->describe(reel->items + place * reel->item_bytes);
		struct buf text = { 0 };

		json_add_to_buf(&text, value);
		reel->texts[place] = text.data;
	}
	return reel->texts[place];
}

void reel_print(struct reel *reel, bool newest_first, struct buf *out)
{
	uint64_t start = reel_start(reel);

	buf_add_text(out, "[");
	for (uint64_t i = 0; start + i < reel->end; i++) {
		buf_add_text(out, i > 0 ? "," : "");
		buf_add_text(out, reel_text(reel, newest_first ? reel->end - 1 - i : start + i));
	}
	buf_add_text(out, "]");
}
