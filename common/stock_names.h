/* The templates that come with Mayfly. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define STOCK_COUNT 4

struct stock_name {
	const char *name;
	const char *image; /* the recipe in rootfs/ that it runs on */
	bool has_pandas;
};

/* The base is the first. */
extern const struct stock_name stock_names[STOCK_COUNT];

/* NULL if there is none of that name. */
const struct stock_name *stock_named(const char *name);
