#include "api/http/router.h"

#include <microhttpd.h>
#include <string.h>

#include "common/scope.h"

#define REST "/{rest}"

/* NULL if it would hold a NUL. */
static char *decode(const char *segment, size_t len)
{
	scoped_heap char *text = xasprintf("%.*s", (int)len, segment);

	len = MHD_http_unescape(text);
	return len == strlen(text) ? take(text) : NULL;
}

static bool spells(const char *segment, size_t len, const char *word, size_t word_len)
{
	scoped_heap char *decoded = memchr(segment, '%', len) ? decode(segment, len) : NULL;

	return (decoded ? strlen(decoded) : len) == word_len &&
	       memcmp(decoded ?: segment, word, word_len) == 0;
}

static bool match(const char *pattern, const char *path, char **params)
{
	while (*pattern == '/' && *path == '/' && !streq(pattern, REST)) {
		size_t pattern_len = strcspn(++pattern, "/");
		size_t len = strcspn(++path, streq(pattern, "{path}") ? "" : "/");

		if (len == 0 || !(*pattern == '{' ? (*params++ = decode(path, len)) != NULL
						  : spells(path, len, pattern, pattern_len)))
			return false;
		pattern += pattern_len;
		path += len;
	}
	if (streq(pattern, REST))
		return (*params = xstrdup(*path ? path : "/"));
	return !*pattern && !*path;
}

/*
 * Every request is held to many routes, and most of them part from its path within a few letters.
 */
static bool may_match(const char *pattern, const char *path)
{
	for (; *pattern == *path && *path && *path != '{'; path++)
		pattern++;
	return *pattern == '{' || *path == '%' || !*path;
}

static const struct route *find_in(const struct route *routes, const char *method, const char *path,
				   char *params[HTTP_PARAMS_MAX], struct buf *allowed)
{
	for (const struct route *route = routes; route->method; route++) {
		if (!may_match(route->pattern, path))
			continue;
		if (match(route->pattern, path, params)) {
			if (streq(method, route->method) || streq(route->method, "*"))
				return route;
			buf_add_text(allowed, allowed->len > 0 ? ", " : "");
			buf_add_text(allowed, route->method);
		}
		for (size_t i = 0; i < HTTP_PARAMS_MAX; i++)
			free(take(params[i]));
	}
	return NULL;
}

const struct route *router_find(const struct route *const *tables, const char *method,
				const char *path, char *params[HTTP_PARAMS_MAX],
				struct buf *allowed)
{
	const struct route *route = NULL;

	/* The server leaves the body out of a reply to HEAD. */
	if (streq(method, "HEAD"))
		method = "GET";
	while (!route && *tables)
		route = find_in(*tables++, method, path, params, allowed);
	return route;
}
