#include "api/v1/run_frames.h"

#include <sys/socket.h>

struct inbound {
	const struct run_request *request;
	struct run *run;
	int sock;
	bool file_is_open, started, input_ended;
};

static bool take_file(struct inbound *in, const struct frame *frame, bool *taken, struct error *err)
{
	scoped_json *object = frame_json(frame, err);
	struct file_entry entry;

	if (!object || !file_entry_from_json(&entry, object, err))
		return false;
	in->file_is_open = entry.type == FILE_REGULAR;
	*taken = run_put_file(in->run, &entry);
	return true;
}

/* `*taken` says whether the VM took it. */
static bool take_frame(struct inbound *in, const struct frame *frame, bool *taken,
		       struct error *err)
{
	if (frame->type == FRAME_FILE && !in->started)
		return take_file(in, frame, taken, err);
	if (frame->type == FRAME_FILE_DATA && !in->started && in->file_is_open) {
		*taken = run_put_file_data(in->run, frame->data, frame->len);
	} else if (frame->type == FRAME_START && !in->started) {
		in->started = true;
		*taken = run_start(in->run);
	} else if (frame->type == FRAME_STDIN && in->started && !in->input_ended) {
		in->input_ended = frame->len == 0;
		*taken = run_put_input(in->run, frame->data, frame->len);
	} else {
		return fail(err, "a frame of type %d came out of turn", frame->type);
	}
	return true;
}

/* Until the task starts, a VM is held for nothing, so the client must keep sending. */
static void *carry_inbound(void *arg)
{
	struct inbound *in = arg;
	scoped(frame_reader) *reader = frame_reader_new(in->sock);
	struct frame frame;
	struct error err;

	for (bool taken = run_request_put_files(in->request, in->run); taken;)
		if (!frame_read(reader, &frame,
				in->started ? WAIT_FOREVER : WAIT_FOR(SILENCE_TIMEOUT), &err) ||
		    !take_frame(in, &frame, &taken, &err)) {
			run_stop(in->run, RUN_CANCELLED, "the client's stream failed: %s",
				 err.message);
			break;
		}
	return NULL;
}

static bool send_event(int sock, const struct run_event *event, struct wait wait, struct error *err)
{
	if (event->type == FRAME_STARTED)
		return true;
	if (event->type != FRAME_FILE)
		return frame_write(sock, event->type, event->data, event->len, wait, err);

	scoped_json *entry = file_entry_to_json(event->file);

	return frame_write_json(sock, FRAME_FILE, entry, wait, err);
}

void run_frames_serve(const struct run_request *request, struct run **run, int sock)
{
	struct inbound in = { .request = request, .run = *run, .sock = sock };
	int64_t patience = request->spec.timeout_ms + SILENCE_TIMEOUT;
	bool client_listens = true;
	struct run_event event;
	struct error err;
	pthread_t thread;
	bool has_thread = pthread_create(&thread, NULL, carry_inbound, &in) == 0;

	if (!has_thread)
		run_stop(*run, RUN_VM_FAILED, "the daemon cannot start a thread");
	while ((event = run_next(*run)).type != FRAME_EXIT)
		if (!send_event(sock, &event, WAIT_FOR(patience), &err)) {
			client_listens = false;
			run_stop(*run, RUN_CANCELLED, "the client stopped reading");
		}

	scoped_json *result = run_result_to_json(run_id(*run), event.result);

	shutdown(sock, SHUT_RD);
	if (has_thread)
		pthread_join(thread, NULL);
	run_free(take(*run));
	if (client_listens)
		frame_write_json(sock, FRAME_EXIT, result, WAIT_FOR(patience), &err);
}
