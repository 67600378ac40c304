#include "api/v1/runs.h"

#include <signal.h>

#include "api/v1/fields.h"
#include "api/v1/run_frames.h"
#include "api/v1/run_lines.h"
#include "api/v1/run_whole.h"
#include "api/v1/v1.h"

#define NDJSON "application/x-ndjson"
#define SIGNAL_MAX 64

/* One POST, from its first part to the end of its reply. */
struct post {
	struct run_request request;
	struct run *run; /* from the first file, or the end of the body */
	struct run_lines lines;
};

static struct sandboxes *sandboxes_of(const struct exchange *exchange)
{
	return ((const struct v1 *)exchange->context)->core->sandboxes;
}

static void post_free(void *state)
{
	struct post *post = state;

	if (post->run)
		run_free(post->run);
	run_request_release(&post->request);
	free(post);
}

static bool wants_frames(const struct exchange *exchange)
{
	return exchange_header_lists(exchange, "Upgrade", RUN_FRAMES_PROTOCOL);
}

/* Turns the JSON that has gathered as the body into a run. */
static struct post *post_begin(struct exchange *exchange, struct error *err)
{
	struct post *post = NEW(struct post);
	const struct run_spec *spec = &post->request.spec;

	exchange->state = post;
	exchange->release = post_free;
	if (!run_request_parse(&post->request, &exchange->body, wants_frames(exchange), err))
		return NULL;
	buf_release(&exchange->body);
	post->run = run_new(sandboxes_of(exchange), spec, exchange->client_fd, err);
	if (post->run && !spec->streams_input)
		run_request_put_files(&post->request, post->run);
	return post->run ? post : NULL;
}

static bool begin_file_part(struct exchange *exchange, const struct form_piece *piece,
			    struct error *err)
{
	struct file_entry entry = { .type = FILE_REGULAR, .mode = 0644 };
	struct post *post = exchange->state;

	if (!post && exchange->body.len == 0)
		return fail_as(err, ERROR_INVALID,
			       "the first part must be named \"request\" and hold the JSON");
	if (!piece->filename)
		return fail_as(err, ERROR_INVALID, "the part \"%.100s\" has no file name",
			       piece->name);
	if (!file_entry_set_path(&entry, piece->filename, err))
		return fail_context(err, "the file name of the part \"%.100s\"", piece->name);
	post = post ? post : post_begin(exchange, err);
	if (post)
		run_put_file(post->run, &entry);
	return post != NULL;
}

/* If the VM takes no more, the rest is dropped, and the run's result says why. */
bool runs_take_piece(struct exchange *exchange, const struct form_piece *piece, struct error *err)
{
	bool is_first = !exchange->state && exchange->body.len == 0;

	if (piece->begins_part && !(is_first && streq(piece->name, "request")) &&
	    !begin_file_part(exchange, piece, err))
		return false;
	if (exchange->state)
		run_put_file_data(((struct post *)exchange->state)->run, piece->data, piece->len);
	else if (piece->len <= REQUEST_BYTES_MAX - exchange->body.len)
		buf_add(&exchange->body, piece->data, piece->len);
	else
		return fail_as(err, ERROR_TOO_LARGE, "the part \"request\" is larger than %lu MiB",
			       REQUEST_BYTES_MAX / MiB(1));
	return true;
}

static void talk_frames(void *state, int sock, bool early)
{
	struct post *post = state;

	if (early)
		run_stop(post->run, RUN_CANCELLED, "the client sent frames before the 101 reply");
	run_frames_serve(&post->request, &post->run, sock);
}

/* The VM goes before the exit is sent, so a client that has seen that finds the run gone. */
static bool produce_lines(void *state, struct buf *out)
{
	struct post *post = state;

	if (!post->run)
		return false;
	run_lines_next(&post->lines, post->run, out);
	if (post->lines.ended)
		run_free(take(post->run));
	return true;
}

bool runs_create(struct exchange *exchange, struct error *err)
{
	struct post *post = exchange->state ? exchange->state : post_begin(exchange, err);

	if (!post)
		return false;

	const struct run_spec *spec = &post->request.spec;

	if (spec->streams_input)
		return reply_upgrade(exchange, RUN_FRAMES_PROTOCOL, "Mayfly-Run-Id",
				     run_id(post->run), talk_frames);
	run_start(post->run);
	if (exchange_header_lists(exchange, "Accept", NDJSON)) {
		exchange_set_patience(exchange, spec->timeout_ms + SILENCE_TIMEOUT);
		return reply_stream(exchange, NDJSON, produce_lines);
	}

	json_t *reply = run_whole_collect(post->run, spec->return_files);

	run_free(take(post->run));
	return reply_json(exchange, 200, reply);
}

bool runs_cancel(struct exchange *exchange, struct error *err)
{
	return sandboxes_cancel(sandboxes_of(exchange), exchange->params[0], err) &&
	       reply_json(exchange, 202, json_object());
}

bool runs_signal(struct exchange *exchange, struct error *err)
{
	scoped_json *body = exchange_json(exchange, err);
	uint32_t signal = SIGTERM;

	return body && fields_check(body, (const char *[]){ "signal", NULL }, err) &&
	       field_count(body, "signal", 1, SIGNAL_MAX, &signal, err) &&
	       run_signal(sandboxes_of(exchange), exchange->params[0], (int)signal, err) &&
	       reply_json(exchange, 202, json_object());
}
