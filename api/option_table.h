/* Fills variables from a command line and from a file of settings, by one table of options. */
#pragma once

#include <sys/types.h>

#include "common/config_file.h"

/* One of the pointers is set, and says what kind of value the option takes. */
struct option {
	const char *name; /* such as "--pool"; a file's key is that without the dashes */
	bool *flag;
	const char **text;
	const char **path;
	uint64_t *count, min, max;
	uint64_t *mib;
	int64_t *duration;
	gid_t *group;

	const char *keyword;	 /* what may stand in place of a path, or NULL */
	const char *not_in_file; /* what to do instead; NULL if a file may set it */
	const char *given;	 /* becomes its value on the command line */
};

/* A table ends with an option that has no name. The strings stay those of `words` and `file`. */

/* Takes "--flag", "--flag=no", "--name VALUE" and "--name=VALUE", up to a NULL. */
bool option_table_take_words(struct option *table, char **words, struct error *err);

/* Comes second. Entries that the command line overrules are checked, then removed from `file`. */
bool option_table_take_file(struct option *table, struct config_file *file, struct error *err);
