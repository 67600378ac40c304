#include "api/http/proxy_headers.h"

#include <string.h>

#include "common/scope.h"

#define GUEST_PREFIX "Mayfly-Guest-"

/* Without allow-same-origin, a page has an origin of its own that matches no other. */
#define PAGE_POLICY "sandbox allow-scripts allow-forms allow-modals allow-downloads"

/* In each list, a name that ends with a dash stands for all that begin with it. */

static const char *const of_one_hop[] = {
	"Connection", "Keep-Alive",	"Proxy-", "TE",	  "Trailer", "Transfer-Encoding",
	"Upgrade",    "Content-Length", "Expect", "Host", "E2b-",    NULL,
};

static const char *const of_the_api[] = {
	"Authorization", "X-API-Key", "Cookie", "Referer", "Mayfly-", NULL,
};

static const char *const harmless[] = {
	"Accept-Ranges",
	"Age",
	"Allow",
	"Cache-Control",
	"Content-Disposition",
	"Content-Encoding",
	"Content-Language",
	"Content-Range",
	"Content-Type",
	"Date",
	"ETag",
	"Expires",
	"Last-Modified",
	"Mcp-Session-Id",
	"Pragma",
	"Retry-After",
	"Sec-WebSocket-",
	"Server",
	"Vary",
	"X-",
	NULL,
};

static const char *const obeyed_by_others[] = {
	"X-Accel-",
	"X-Sendfile",
	"X-Sendfile2",
	"X-Lighttpd-",
	"X-Litespeed-",
	"X-Reproxy-",
	"X-Content-Type-Options",
	NULL,
};

static bool begins(const char *name, const char *prefix)
{
	return strncasecmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_among(const char *name, const char *const *list)
{
	for (; *list; list++)
		if (ends_with(*list, "-") ? begins(name, *list) : strcasecmp(name, *list) == 0)
			return true;
	return false;
}

void proxy_headers_add_inbound(struct buf *head, const char *name, const char *value,
			       bool has_own_origin)
{
	if (begins(name, GUEST_PREFIX))
		name += strlen(GUEST_PREFIX);
	else if (!has_own_origin && is_among(name, of_the_api))
		return;
	if (!*name || is_among(name, of_one_hop) || strpbrk(name, "\r\n") || strpbrk(value, "\r\n"))
		return;

	scoped_heap char *line = xasprintf("%s: %s\r\n", name, value);

	buf_add_text(head, line);
}

/* Browsers read "%2e" as a dot and a backslash as a slash, and pass over tabs. */
static bool may_climb(const char *location)
{
	scoped_heap char *path = xasprintf("%.*s", (int)strcspn(location, "?#"), location);

	return strstr(path, "..") || strcasestr(path, "%2e") || strpbrk(path, "\\\t ");
}

/* NULL if it does not stay with this server. */
static char *relocate(const char *location, uint16_t port, const char *prefix)
{
	static const char *const hosts[] = { "localhost", "127.0.0.1", "[::1]" };

	for (size_t i = 0; i < ARRAY_LEN(hosts); i++) {
		scoped_heap char *root = xasprintf("http://%s:%u/", hosts[i], port);

		if (starts_with(location, root))
			location += strlen(root) - strlen("/");
	}
	if (may_climb(location) || starts_with(location, "//") ||
	    location[strcspn(location, ":/?#")] == ':')
		return NULL;
	return xasprintf("%s%s", *location == '/' ? prefix : "", location);
}

static void add(struct proxy_headers *headers, const char *prefix, const char *name,
		const char *value)
{
	headers->list[headers->count++] = xasprintf("%s%s", prefix, name);
	headers->list[headers->count++] = xstrdup(value);
}

void proxy_headers_outbound(struct proxy_headers *headers, const struct upstream *upstream,
			    uint16_t port, const char *prefix)
{
	*headers = (struct proxy_headers){ 0 };
	if (prefix)
		add(headers, "", "Content-Security-Policy", PAGE_POLICY);
	/* Routed by headers alone, it has the API's very URLs. No cache may serve it for those. */
	if (prefix && !*prefix) {
		add(headers, "", "Vary", "E2b-Sandbox-Id, E2b-Sandbox-Port");
		add(headers, "", "Cache-Control", "no-store");
	}
	add(headers, "", "Mayfly-Proxied", "true");
	if (upstream->status == 101)
		add(headers, "", "Upgrade", "websocket");

	for (size_t i = 0; i < upstream->header_count; i++) {
		const char *name = upstream->headers[i].name, *value = upstream->headers[i].value;
		scoped_heap char *location = prefix && strcasecmp(name, "Location") == 0
						     ? relocate(value, port, prefix)
						     : NULL;

		if (is_among(name, of_one_hop))
			continue;
		if (location)
			add(headers, "", name, location);
		else if ((!prefix || is_among(name, harmless)) && !is_among(name, obeyed_by_others))
			add(headers, "", name, value);
		else
			add(headers, GUEST_PREFIX, name, value);
	}
}

void proxy_headers_release(struct proxy_headers *headers)
{
	while (headers->count > 0)
		free(headers->list[--headers->count]);
}
