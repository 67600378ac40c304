/* Prometheus's text format, version 0.0.4, and the histograms that go into it. */
#pragma once

#include "common/buf.h"

#define HISTOGRAM_BUCKETS 16 /* the last has no bound */

/* Of durations. Zeroed is empty. */
struct histogram {
	uint64_t count[HISTOGRAM_BUCKETS];
	int64_t sum_us;
};

void histogram_add(struct histogram *histogram, int64_t us);

/* Names and values in turn. A value may be any text. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Zeroed is empty. Its user releases `text`. */
struct exposition {
	struct buf text;
	const char *name; /* of the family that is being written */
};

/* Begins a family. The samples that follow are its own; their `labels` may be NULL. */
void expose_family(struct exposition *out, const char *name, const char *type, const char *help);
void expose_value(struct exposition *out, const char *const *labels, double value);
void expose_histogram(struct exposition *out, const char *const *labels,
		      const struct histogram *histogram);

/* A whole family of one sample. */
void expose_gauge(struct exposition *out, const char *name, const char *help, double value);
