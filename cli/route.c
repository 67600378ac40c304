#include "cli/route.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* RFC 3986, 2.3. A dot is escaped too, or libcurl would resolve a name such as "..". */
static void add_escaped(struct buf *path, const char *text)
{
	for (; *text; text++) {
		unsigned char byte = (unsigned char)*text;
		char spelling[sizeof("%FF")];

		if (isalnum(byte) || strchr("-_~", byte))
			snprintf(spelling, sizeof(spelling), "%c", byte);
		else
			snprintf(spelling, sizeof(spelling), "%%%02X", byte);
		buf_add_text(path, spelling);
	}
}

char *route_to(const char *collection, const char *name)
{
	struct buf path = { 0 };

	buf_add_text(&path, collection);
	buf_add_text(&path, "/");
	add_escaped(&path, name);
	return path.data;
}

void route_add_query(struct buf *path, const char *name, const char *value)
{
	if (!value)
		return;
	buf_add_text(path, strchr(buf_text(path), '?') ? "&" : "?");
	buf_add_text(path, name);
	buf_add_text(path, "=");
	add_escaped(path, value);
}
