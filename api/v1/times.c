#include "api/v1/times.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"

json_t *time_to_json(int64_t ms)
{
	char text[TIME_TEXT_BYTES];

	return json_string(time_to_text(ms, text));
}

void time_rewrite(json_t *object, const char *key)
{
	json_object_set_new(object, key,
			    time_to_json(json_integer_value(json_object_get(object, key))));
}

static const char *parse_fraction(const char *text, int64_t *ms)
{
	if (*text != '.')
		return text;
	for (int unit = 100; isdigit((unsigned char)*++text); unit /= 10)
		*ms += (*text - '0') * unit;
	return text;
}

/* A "+" that was not escaped in a query has become a space. */
static bool parse_zone(const char *text, int64_t *ms)
{
	struct tm zone = { 0 };
	const char *end = *text && strchr("+- ", *text) ? strptime(text + 1, "%H:%M", &zone) : NULL;

	*ms += MINUTES(zone.tm_hour * 60 + zone.tm_min) * (*text == '-' ? 1 : -1);
	return streq(text, "Z") || (end && !*end);
}

bool time_parse(const char *text, int64_t *ms)
{
	struct tm parts = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &parts);
	bool has_time = rest && *rest;
	int day = parts.tm_mday;

	if (has_time)
		rest = strptime(rest, "T%H:%M:%S", &parts);
	*ms = SECONDS(timegm(&parts));

	/* timegm() moves a day that the month lacks into the next. */
	return rest && parts.tm_mday == day &&
	       (!has_time || parse_zone(parse_fraction(rest, ms), ms)) && *ms >= 0;
}
