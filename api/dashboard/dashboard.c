#include "api/dashboard/dashboard.h"

#include <string.h>

#define ROOT "/dashboard"

/* Nothing from elsewhere, nothing inline, no framing, and no way to turn a string into markup. */
static const char policy[] =
	"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	"require-trusted-types-for 'script'; trusted-types 'none'";

/* See files.S. The last has no name. */
extern const struct file {
	const char *name, *bytes;
	size_t len;
} dashboard_files[];

static const char *type_of(const char *name)
{
	static const struct {
		const char *ending, *type;
	} types[] = {
		{ ".html", "text/html; charset=utf-8" },
		{ ".css", "text/css; charset=utf-8" },
		{ ".js", "text/javascript; charset=utf-8" },
		{ ".svg", "image/svg+xml" },
	};

	for (size_t i = 0; i < ARRAY_LEN(types); i++)
		if (ends_with(name, types[i].ending))
			return types[i].type;
	return "text/plain; charset=utf-8";
}

static bool send_file(struct exchange *exchange, const struct file *file)
{
	/* clang-format off */
	const char *const headers[] = {
		"Content-Type", type_of(file->name),
		"Content-Security-Policy", policy,
		"Cross-Origin-Opener-Policy", "same-origin",
		"Cross-Origin-Resource-Policy", "same-origin",
		"Referrer-Policy", "no-referrer",
		"Cache-Control", "no-store", /* so that an upgrade never mixes two versions */
		NULL,
	};
	/* clang-format on */

	return reply_static_as(exchange, headers, file->bytes, file->len);
}

/* The page names its files relative to a path that ends with a slash. */
static bool redirect(struct exchange *exchange, struct error *err)
{
	(void)err;
	return reply_json_as(exchange, 302, (const char *[]){ "Location", "dashboard/", NULL },
			     json_object());
}

static bool get_file(struct exchange *exchange, struct error *err)
{
	const char *name = exchange->params[0] + strlen("/");

	for (const struct file *file = dashboard_files; file->name; file++)
		if (streq(file->name, *name ? name : "index.html"))
			return send_file(exchange, file);
	return fail_as(err, ERROR_NOT_FOUND, "the dashboard has no file \"%.100s\"", name);
}

static bool admit(struct exchange *exchange, const struct route *route, struct error *err)
{
	(void)route;
	return exchange_check_no_body(exchange, err);
}

static void leave(struct exchange *exchange)
{
	(void)exchange;
}

const struct service *dashboard_service(const struct exchange *exchange)
{
	static const struct route routes[] = {
		{ "GET", ROOT, .handle = redirect },
		{ "GET", ROOT "/{rest}", .handle = get_file },
		{ 0 },
	};
	static const struct route *const tables[] = { routes, NULL };
	static const struct service service = { tables, "the dashboard is at " ROOT "/", admit,
						leave, reply_error };

	return streq(exchange->path, ROOT) || starts_with(exchange->path, ROOT "/") ? &service
										    : NULL;
}
