#include "cli/route.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/scope.h"

/*
 * RFC 3986, 2.3. A dot is escaped unless it is `kept`, or libcurl would resolve a name such as
 * "..".
 */
static void add_escaped(struct buf *path, const char *text, const char *kept)
{
	for (; *text; text++) {
		unsigned char byte = (unsigned char)*text;
		char spelling[sizeof("%FF")];

		if (isalnum(byte) || strchr("-_~", byte) || strchr(kept, byte))
			snprintf(spelling, sizeof(spelling), "%c", byte);
		else
			snprintf(spelling, sizeof(spelling), "%%%02X", byte);
		buf_add_text(path, spelling);
	}
}

struct buf route_make(const char *pattern, ...)
{
	struct buf path = { 0 };
	va_list parts;

	va_start(parts, pattern);
	for (const char *gap; (gap = strstr(pattern, "{}")); pattern = gap + strlen("{}")) {
		buf_add(&path, pattern, (size_t)(gap - pattern));
		add_escaped(&path, va_arg(parts, const char *), "");
	}
	va_end(parts);
	buf_add_text(&path, pattern);
	return path;
}

char *route_to(const char *collection, const char *name)
{
	struct buf path = route_make(collection);

	buf_add_text(&path, "/");
	add_escaped(&path, name, "");
	return path.data;
}

void route_add_path(struct buf *path, const char *file)
{
	buf_add_text(path, *file ? "/" : "");
	add_escaped(path, file, "/");
}

void route_add_query(struct buf *path, const char *name, const char *value)
{
	if (!value)
		return;
	buf_add_text(path, strchr(buf_text(path), '?') ? "&" : "?");
	add_escaped(path, name, ".");
	buf_add_text(path, "=");
	add_escaped(path, value, "");
}

void route_set_number(struct buf *path, const char *name, json_int_t number)
{
	scoped_heap char *value = xasprintf("%lld", number);
	scoped_heap char *old = xstrdup(buf_text(path));
	scoped_heap char *start = xasprintf("%s=", name);

	for (const char *mark = old; (mark = strpbrk(mark, "?&"));) {
		if (!starts_with(++mark, start))
			continue;
		buf_truncate(path, (size_t)(mark - old) + strlen(start));
		buf_add_text(path, value);
		buf_add_text(path, strchrnul(mark, '&'));
		return;
	}
	route_add_query(path, name, value);
}
