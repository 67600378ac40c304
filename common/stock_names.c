#include "common/stock_names.h"

#include "common/util.h"

const struct stock_name stock_names[STOCK_COUNT] = {
	{ "base", "base", false },
	{ "data", "data", true },
	{ "build", "build", false },
	{ "interpreter", "data", true },
};

const struct stock_name *stock_named(const char *name)
{
	for (size_t i = 0; i < STOCK_COUNT; i++)
		if (streq(name, stock_names[i].name))
			return &stock_names[i];
	return NULL;
}
