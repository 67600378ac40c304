#include "api/ops/traffic.h"

#include "common/scope.h"

/* A guest's server can answer with any status. The two that say "no room" are worth their own. */
static const struct {
	unsigned first, last;
	const char *name;
} codes[] = {
	{ 429, 429, "429" }, { 503, 503, "503" }, { 0, 199, "1xx" },	      { 200, 299, "2xx" },
	{ 300, 399, "3xx" }, { 400, 499, "4xx" }, { 500, UINT32_MAX, "5xx" },
};

struct tally {
	const char *method, *pattern;
	uint64_t replies[ARRAY_LEN(codes)];
	struct histogram took;
};

/* There are only so many routes, and few are in use. */
struct traffic {
	pthread_mutex_t lock;
	struct tally *tallies;
	size_t count;
};

struct traffic *traffic_new(void)
{
	struct traffic *traffic = NEW(struct traffic);

	pthread_mutex_init(&traffic->lock, NULL);
	return traffic;
}

void traffic_free(struct traffic *traffic)
{
	free(traffic->tallies);
	free(traffic);
}

/* By name, since two services may have the same route, and a series may not come twice. */
static struct tally *tally_of(struct traffic *traffic, const char *method, const char *pattern)
{
	for (size_t i = 0; i < traffic->count; i++)
		if (streq(traffic->tallies[i].pattern, pattern) &&
		    streq(traffic->tallies[i].method, method))
			return &traffic->tallies[i];
	traffic->tallies =
		xreallocarray(traffic->tallies, traffic->count + 1, sizeof(struct tally));
	traffic->tallies[traffic->count] = (struct tally){ .method = method, .pattern = pattern };
	return &traffic->tallies[traffic->count++];
}

void traffic_note(struct traffic *traffic, const struct route *route, unsigned status,
		  int64_t took_us)
{
	scoped_lock(&traffic->lock);
	struct tally *tally = route ? tally_of(traffic, route->method, route->pattern)
				    : tally_of(traffic, "*", "none");
	size_t code = 0;

	while (status < codes[code].first || status > codes[code].last)
		code++;
	tally->replies[code]++;
	histogram_add(&tally->took, took_us);
}

/* So that no request waits while they are written out. */
static struct tally *copy_tallies(struct traffic *traffic, size_t *count)
{
	scoped_lock(&traffic->lock);
	struct tally *copy = xcalloc(traffic->count + 1, sizeof(*copy));

	for (*count = 0; *count < traffic->count; ++*count)
		copy[*count] = traffic->tallies[*count];
	return copy;
}

void traffic_expose(struct traffic *traffic, struct exposition *out)
{
	size_t count;
	scoped_heap struct tally *tallies = copy_tallies(traffic, &count);

	expose_family(out, "mayfly_http_requests_total", "counter", "Requests that were answered.");
	for (const struct tally *tally = tallies; tally < tallies + count; tally++)
		for (size_t code = 0; code < ARRAY_LEN(codes); code++)
			if (tally->replies[code] > 0)
				expose_value(out,
					     LABELS("method", tally->method, "route",
						    tally->pattern, "code", codes[code].name),
					     (double)tally->replies[code]);
	expose_family(out, "mayfly_http_request_duration_seconds", "histogram",
		      "From a request's head until its reply begins.");
	for (const struct tally *tally = tallies; tally < tallies + count; tally++)
		expose_histogram(out, LABELS("method", tally->method, "route", tally->pattern),
				 &tally->took);
}
