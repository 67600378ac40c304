#include "api/ops/exposition.h"

#include <stdio.h>
#include <string.h>

#include "common/scope.h"

static const struct {
	int64_t us;
	const char *text;
} bounds[HISTOGRAM_BUCKETS] = {
	{ 1000, "0.001" },  { 2500, "0.0025" }, { 5000, "0.005" },    { 10000, "0.01" },
	{ 25000, "0.025" }, { 50000, "0.05" },	{ 100000, "0.1" },    { 250000, "0.25" },
	{ 500000, "0.5" },  { 1000000, "1" },	{ 2500000, "2.5" },   { 5000000, "5" },
	{ 15000000, "15" }, { 60000000, "60" }, { 300000000, "300" }, { INT64_MAX, "+Inf" },
};

void histogram_add(struct histogram *histogram, int64_t us)
{
	size_t i = 0;

	while (us > bounds[i].us)
		i++;
	histogram->count[i]++;
	histogram->sum_us += us;
}

void expose_family(struct exposition *out, const char *name, const char *type, const char *help)
{
	scoped_heap char *head = xasprintf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);

	buf_add_text(&out->text, head);
	out->name = name;
}

static void add_label(struct buf *text, bool is_first, const char *name, const char *value)
{
	buf_add_text(text, is_first ? "{" : ",");
	buf_add_text(text, name);
	buf_add_text(text, "=\"");
	while (*value) {
		size_t plain = strcspn(value, "\\\"\n");

		buf_add_text(text, plain ? "" : "\\");
		buf_add(text, *value == '\n' ? "n" : value, plain ?: 1);
		value += plain ?: 1;
	}
	buf_add_text(text, "\"");
}

/* `bound` may be NULL. */
static void add_sample(struct exposition *out, const char *suffix, const char *const *labels,
		       const char *bound, double value)
{
	bool is_first = true;
	char number[32];

	buf_add_text(&out->text, out->name);
	buf_add_text(&out->text, suffix);
	for (; labels && *labels; labels += 2, is_first = false)
		add_label(&out->text, is_first, labels[0], labels[1]);
	if (bound)
		add_label(&out->text, is_first, "le", bound);
	snprintf(number, sizeof(number), "%s %.15g\n", is_first && !bound ? "" : "}", value);
	buf_add_text(&out->text, number);
}

void expose_value(struct exposition *out, const char *const *labels, double value)
{
	add_sample(out, "", labels, NULL, value);
}

void expose_histogram(struct exposition *out, const char *const *labels,
		      const struct histogram *histogram)
{
	uint64_t total = 0;

	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		total += histogram->count[i];
		add_sample(out, "_bucket", labels, bounds[i].text, (double)total);
	}
	add_sample(out, "_sum", labels, NULL, (double)histogram->sum_us / 1e6);
	add_sample(out, "_count", labels, NULL, (double)total);
}

void expose_gauge(struct exposition *out, const char *name, const char *help, double value)
{
	expose_family(out, name, "gauge", help);
	expose_value(out, NULL, value);
}
