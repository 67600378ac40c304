/*
 * A request first becomes a run that is ready for files: at its first file part, or else at the end
 * of its body. A repeat of an idempotent one becomes the earlier run's id instead. Once the files
 * are in, the run either stays with the request, or is handed to the keeper and followed from
 * there.
 */
#include "api/v1/run_post.h"

#include <string.h>

#include "api/templates/catalog.h"
#include "api/v1/access.h"
#include "api/v1/run_frames.h"
#include "api/v1/run_lines.h"
#include "api/v1/run_whole.h"

struct post {
	struct core *core;
	struct run_request request;
	struct claim claim;
	struct run_feed feed; /* has no run after a repeat or a handover, only its id */
	bool is_kept;
};

static void post_free(void *state)
{
	struct post *post = state;

	run_feed_release(&post->feed);
	claim_release(&post->claim);
	run_request_release(&post->request);
	free(post);
}

static bool claim_key(struct exchange *exchange, struct post *post, const char *key,
		      struct error *err)
{
	if (!*key || strlen(key) > IDEMPOTENCY_KEY_BYTES_MAX)
		return fail_as(err, ERROR_INVALID, "Idempotency-Key must have 1 to %d bytes",
			       IDEMPOTENCY_KEY_BYTES_MAX);
	if (post->request.spec.streams_input)
		return fail_as(err, ERROR_INVALID,
			       "on a framed stream, Idempotency-Key needs \"detach\": input cannot "
			       "be repeated");
	return keeper_claim(post->core->keeper, caller_of(exchange)->tenant, key, &exchange->body,
			    exchange->client_fd, &post->claim, err);
}

static bool get_run(struct exchange *exchange, struct post *post, struct error *err)
{
	const struct caller *caller = caller_of(exchange);
	struct run_spec *spec = &post->request.spec;
	scoped_loan loan = { 0 };

	exchange->may_quote_guest = true;
	if ((post->is_kept && !tenant_has_room(caller->tenant, err)) ||
	    !catalog_lend(post->core, caller, &spec->template, exchange->client_fd, &loan, err))
		return false;
	exchange->may_quote_guest = false;
	if (post->request.prestarted)
		loan.origin.standby = standby_for(&spec->program);

	struct run *run = run_new(&loan.origin, caller, spec, exchange->client_fd, err);

	if (!run)
		return false;
	run_feed_from_run(&post->feed, run);
	if (!post->request.spec.streams_input)
		run_request_put_files(&post->request, run);
	return true;
}

/* The JSON has gathered as the body. */
static struct post *post_begin(struct exchange *exchange, struct error *err)
{
	const char *key = exchange_header(exchange, "Idempotency-Key");
	struct post *post = NEW(struct post);

	exchange->state = post;
	exchange->release = post_free;
	post->core = core_of(exchange);
	if (!run_request_parse(&post->request, &exchange->body, run_frames_are_wanted(exchange),
			       err) ||
	    (key && !claim_key(exchange, post, key, err)))
		return NULL;
	post->is_kept = key || post->request.detach;
	memcpy(post->feed.id, post->claim.earlier_run, sizeof(post->feed.id));
	if (*post->feed.id)
		run_request_release(&post->request);
	else if (!get_run(exchange, post, err))
		return NULL;
	exchange_drop_body(exchange);
	return post;
}

static bool begin_file_part(struct exchange *exchange, const struct form_piece *piece,
			    struct error *err)
{
	struct file_entry entry = { .type = FILE_REGULAR, .mode = 0644 };
	struct post *post = exchange->state;

	if (!post && exchange->body.len == 0)
		return fail_as(err, ERROR_INVALID,
			       "the first part must be named \"request\" and hold the JSON");
	if (run_frames_are_wanted(exchange))
		return fail_as(err, ERROR_INVALID, "on a framed stream, files come in frames");
	if (!piece->filename)
		return fail_as(err, ERROR_INVALID, "the part \"%.100s\" has no file name",
			       piece->name);
	if (!file_entry_set_path(&entry, piece->filename, err))
		return fail_context(err, "the file name of the part \"%.100s\"", piece->name);
	post = post ? post : post_begin(exchange, err);
	if (post && post->feed.run)
		run_put_file(post->feed.run, &entry);
	return post != NULL;
}

/* If the VM takes no more, the rest is dropped, and the run's result says why. */
bool run_post_take_piece(struct exchange *exchange, const struct form_piece *piece,
			 struct error *err)
{
	bool is_first = !exchange->state && exchange->body.len == 0;

	if (piece->begins_part && !(is_first && streq(piece->name, "request")) &&
	    !begin_file_part(exchange, piece, err))
		return false;

	const struct post *post = exchange->state;

	if (post && post->feed.run)
		run_put_file_data(post->feed.run, piece->data, piece->len);
	return post || exchange_add_to_body(exchange, piece->data, piece->len, err);
}

/* A run that has failed already stays with its request, which tells why, and its key stays free. */
static bool hand_over(struct post *post, struct error *err)
{
	struct run *run = post->feed.run;

	if (!run || !run_took_all(run))
		return true;
	if (!keeper_start(post->core->keeper, run, &post->claim, err))
		return false;
	post->feed.run = NULL;
	return true;
}

static void talk_frames(void *state, int sock, bool early)
{
	struct post *post = state;
	struct error err;

	if (early && post->feed.run)
		run_stop(post->feed.run, RUN_CANCELLED,
			 "the client sent frames before the 101 reply");
	if (!post->is_kept) {
		run_frames_drive(&post->request, &post->feed, sock);
		return;
	}
	if (run_frames_take_files(post->feed.run, sock) && !hand_over(post, &err))
		run_stop(post->feed.run, RUN_VM_FAILED, "%s", err.message);
	if (post->feed.run)
		run_frames_send_all(&post->feed, sock);
	else
		run_frames_send_last(sock, run_feed_running_json(post->feed.id));
}

bool run_post_handle(struct exchange *exchange, struct error *err)
{
	struct post *post = exchange->state ? exchange->state : post_begin(exchange, err);

	if (!post)
		return false;

	struct run_feed *feed = &post->feed;

	if (run_frames_are_wanted(exchange))
		return run_frames_reply(exchange, feed->id, talk_frames);
	if (post->is_kept && !hand_over(post, err))
		return false;

	if (feed->run)
		run_start(feed->run);
	else if (post->request.detach)
		return reply_json(exchange, 202, run_feed_running_json(feed->id));
	else if (!run_feed_from_replay(feed, post->core, caller_of(exchange)->tenant, feed->id,
				       exchange->client_fd, err))
		return false;
	return run_lines_are_wanted(exchange) ? run_lines_reply(exchange, feed)
					      : run_whole_reply(exchange, feed, NULL, err);
}
