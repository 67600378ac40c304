#include "common/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define QUANTITY_MAX 1e15

struct unit {
	const char *name;
	double scale;
};

static const struct unit size_units[] = {
	{ "", 1 },	 { "k", 0x1p-10 }, { "kb", 0x1p-10 }, { "kib", 0x1p-10 }, { "m", 1 },
	{ "mb", 1 },	 { "mib", 1 },	   { "g", 0x1p10 },   { "gb", 0x1p10 },	  { "gib", 0x1p10 },
	{ "t", 0x1p20 }, { "tb", 0x1p20 }, { "tib", 0x1p20 }, { NULL, 0 },
};

static const struct unit time_units[] = {
	{ "", 1e3 },	 { "ms", 1 },	  { "s", 1e3 },	    { "m", 60e3 },
	{ "min", 60e3 }, { "h", 3600e3 }, { "d", 86400e3 }, { NULL, 0 },
};

/* Adds one number and its unit to `*sum`. Returns the text after them, or NULL. */
static const char *add_term(const char *text, const struct unit *units, double *sum)
{
	size_t number_len = strspn(text, DIGITS ".");
	const char *name = text + number_len;
	size_t name_len = strcspn(name, DIGITS ".");
	char *number_end;
	double number = strtod(text, &number_end);

	if (number_len == 0 || number_end != name)
		return NULL;
	for (; units->name; units++) {
		if (strlen(units->name) == name_len && !strncasecmp(units->name, name, name_len)) {
			*sum += number * units->scale;
			return *sum <= QUANTITY_MAX ? name + name_len : NULL;
		}
	}
	return NULL;
}

bool parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count, struct error *err)
{
	size_t len = strspn(text, DIGITS);

	errno = 0;
	*count = strtoull(text, NULL, 10);
	if (len == 0 || errno == ERANGE || text[len] || *count < min || *count > max)
		return fail_as(err, ERROR_INVALID,
			       "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text,
			       min, max);
	return true;
}

bool parse_mib(const char *text, uint64_t *mib, struct error *err)
{
	double sum = 0;
	const char *rest = add_term(text, size_units, &sum);

	if (!rest || *rest)
		return fail_as(err, ERROR_INVALID, "\"%s\" is not a size such as 512M or 2G", text);
	*mib = (uint64_t)sum + ((double)(uint64_t)sum < sum);
	return true;
}

bool parse_duration(const char *text, int64_t *ms, struct error *err)
{
	double sum = 0;
	const char *rest = text;

	do
		rest = add_term(rest, time_units, &sum);
	while (rest && *rest);
	if (!rest)
		return fail_as(err, ERROR_INVALID, "\"%s\" is not a duration such as 90s or 5m",
			       text);
	*ms = (int64_t)(sum + 0.5);
	return true;
}
