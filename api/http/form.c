#include "api/http/form.h"

#include <microhttpd.h>
#include <stdlib.h>

#define BUFFER_BYTES KiB(64)

struct form {
	struct MHD_PostProcessor *parser;
	struct exchange *exchange;
	const struct route *route;
	struct error *err;
	bool refused;
	char *empty_part; /* the names of the latest part, while it has had no bytes */
};

/* libmicrohttpd may announce a part with no bytes, and then give its first at offset 0 again. */
static bool begins_part(struct form *form, const struct form_piece *piece, uint64_t offset)
{
	char *names = xasprintf("%s\"%s", piece->name, piece->filename ? piece->filename : "");
	bool begins = offset == 0 && !(form->empty_part && streq(form->empty_part, names));

	free(form->empty_part);
	form->empty_part = offset + piece->len == 0 ? names : NULL;
	if (!form->empty_part)
		free(names);
	return begins;
}

static enum MHD_Result on_piece(void *context, enum MHD_ValueKind kind, const char *name,
				const char *filename, const char *type, const char *encoding,
				const char *data, uint64_t offset, size_t len)
{
	struct form *form = context;
	struct form_piece piece = { false, name ? name : "", filename, data, len };

	(void)kind;
	(void)type;
	(void)encoding;
	piece.begins_part = begins_part(form, &piece, offset);
	form->refused =
		form->refused || !form->route->take_piece(form->exchange, &piece, form->err);
	return form->refused ? MHD_NO : MHD_YES;
}

struct form *form_new(struct exchange *exchange, const struct route *route, struct error *err)
{
	struct form *form = NEW(struct form);

	*form = (struct form){ .exchange = exchange, .route = route };
	form->parser =
		MHD_create_post_processor(exchange->connection, BUFFER_BYTES, on_piece, form);
	if (form->parser)
		return form;
	free(form);
	fail_as(err, ERROR_INVALID, "the multipart Content-Type has no usable boundary");
	return NULL;
}

bool form_feed(struct form *form, const char *data, size_t len, struct error *err)
{
	form->err = err;
	if (MHD_post_process(form->parser, data, len) == MHD_YES && !form->refused)
		return true;
	return !form->refused && fail_as(err, ERROR_INVALID, "the multipart body is malformed");
}

bool form_end(struct form *form, struct error *err)
{
	form->refused = true;

	bool whole = MHD_destroy_post_processor(form->parser) == MHD_YES;

	free(form->empty_part);
	free(form);
	return whole || fail_as(err, ERROR_INVALID, "the multipart body lacks its last boundary");
}
