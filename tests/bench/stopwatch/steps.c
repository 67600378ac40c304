#include "tests/bench/stopwatch/steps.h"

#include "api/core/agent_client.h"
#include "tests/bench/stopwatch/expected.h"

/* As the daemon does, since each ping slows the boot: 1 ms, and this part of the time so far. */
#define PING_PAUSE_DIVISOR 32
#define OUTPUT_KEPT_BYTES KiB(4)

static bool ping(const struct guest *guest, struct trial *trial, struct error *err)
{
	scoped_json *request = agent_request("ping");
	scoped_fd int sock = guest->connect(trial, err);

	return sock >= 0 && agent_call(sock, request, PATIENCE, err);
}

static bool await_agent(const struct guest *guest, struct trial *trial, struct error *err)
{
	struct wait wait = PATIENCE;
	int64_t began = now_ms();

	while (!ping(guest, trial, err))
		if (err->kind != ERROR_CLOSED || now_ms() >= wait.deadline ||
		    !io_pause(wait_at_most(wait, 1 + (now_ms() - began) / PING_PAUSE_DIVISOR), err))
			return false;
	return true;
}

static bool send_zeros(int sock, size_t left, struct error *err)
{
	static const char zeros[FRAME_DATA_MAX];

	for (size_t len = 1; len > 0; left -= len) {
		len = MIN(left, sizeof(zeros));
		if (!frame_write(sock, FRAME_STDIN, zeros, len, PATIENCE, err))
			return false;
	}
	return true;
}

static bool send_request(int sock, const json_t *step, struct error *err)
{
	scoped_json *request = agent_request("run");
	json_int_t input = json_integer_value(json_object_get(step, "stdin_bytes"));
	struct vm_size size = TEMPLATE_USUAL_SIZE;

	agent_request_refresh(request, &size);
	json_object_update(request, json_object_get(step, "agent"));
	return frame_write_json(sock, FRAME_REQUEST, request, PATIENCE, err) &&
	       frame_write(sock, FRAME_START, NULL, 0, PATIENCE, err) &&
	       (input == 0 || send_zeros(sock, (size_t)input, err));
}

static bool check(const json_t *step, const struct frame *ended, const char *start, size_t printed,
		  struct error *err)
{
	const json_t *len = json_object_get(step, "stdout_bytes");
	const char *text = json_get_text(step, "stdout");

	if (!expected_check(step, ended->data, ended->len, err))
		return fail(err, "%s, after: %s", err->message, start);
	if ((text && !streq(text, start)) || (len && (size_t)json_integer_value(len) != printed))
		return fail(err, "a wrong output, of %zu bytes: %s", printed, start);
	return true;
}

/* The answer is whole at ENDED. An operation that has no such frame need only succeed. */
static bool run_program(const struct guest *guest, struct trial *trial, const json_t *step,
			struct error *err)
{
	scoped_fd int sock = guest->connect(trial, err);
	scoped(frame_reader) *reader = frame_reader_new(sock);
	struct buf *start = &trial->answer;
	size_t printed = 0;
	struct frame frame;

	buf_release(start);
	if (sock < 0 || !send_request(sock, step, err))
		return false;
	while (frame_read(reader, &frame, PATIENCE, err)) {
		if (frame.type == FRAME_DONE)
			return agent_check_done(&frame, err);
		if (frame.type == FRAME_ENDED)
			return check(step, &frame, buf_text(start), printed, err);
		if (frame.type == FRAME_STDOUT || frame.type == FRAME_STDERR) {
			buf_add(start, frame.data, MIN(frame.len, OUTPUT_KEPT_BYTES - start->len));
			printed += frame.len;
		}
	}
	return false;
}

static bool take_step(const struct guest *guest, struct trial *trial, const json_t *step,
		      struct error *err)
{
	if (json_object_get(step, "await"))
		return await_agent(guest, trial, err);
	if (json_object_get(step, "agent"))
		return run_program(guest, trial, step, err);
	return guest->call ? guest->call(trial, step, err) : fail(err, "this VMM has no API");
}

bool steps_take(const struct guest *guest, struct trial *trial, const char *key, struct error *err)
{
	json_t *step;
	size_t i;

	json_array_foreach(json_object_get(trial->job, key), i, step)
		if (!take_step(guest, trial, step, err))
			return fail_context(err, "\"%s\"[%zu]", key, i);
	return true;
}
