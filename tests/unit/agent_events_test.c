/* What the daemon takes from an agent, which the task may have replaced. */
#include "api/core/agent_events.h"

#include "api/core/run_result.h"
#include "tests/unit/test.h"

#define A_FILE "{\"path\":\"a\"}"

struct rig {
	struct agent_events events;
	struct error err;
};

static int set_up(void **state)
{
	struct rig *rig = NEW(struct rig);

	rig->events = (struct agent_events){ .phase = AGENT_SENDING_FILES, .file_bytes_left = 10 };
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	free(*state);
	return 0;
}

static bool accepts(struct rig *rig, enum frame_type type, const char *text)
{
	return agent_events_accept(&rig->events, &(struct frame){ type, text, strlen(text) },
				   &rig->err);
}

static void expect_refusal(struct rig *rig, enum frame_type type, const char *text,
			   enum error_kind kind)
{
	assert_false(accepts(rig, type, text));
	assert_int_equal(rig->err.kind, kind);
}

static void run_that_keeps_the_protocol_passes(void **state)
{
	struct rig *rig = *state;

	rig->events.phase = AGENT_STARTING;
	assert_true(accepts(rig, FRAME_STARTED, ""));
	assert_true(accepts(rig, FRAME_STDOUT, "out") && accepts(rig, FRAME_STDERR, "err"));
	assert_true(accepts(rig, FRAME_ENDED, "{}"));
	assert_true(accepts(rig, FRAME_FILE, "{\"path\":\"./a//b\"}"));
	assert_string_equal(rig->events.file.path, "a/b");
	assert_true(accepts(rig, FRAME_FILE_DATA, "bytes") && accepts(rig, FRAME_DONE, "{}"));
}

static void each_phase_takes_only_its_own_frames(void **state)
{
	static const uint64_t allowed[] = {
		[AGENT_STARTING] = BIT(FRAME_STARTED),
		[AGENT_RUNNING] = BIT(FRAME_STDOUT) | BIT(FRAME_STDERR) | BIT(FRAME_ENDED),
		[AGENT_SENDING_FILES] = BIT(FRAME_FILE) | BIT(FRAME_FILE_DATA) | BIT(FRAME_DONE),
	};
	struct rig *rig = *state;

	for (enum agent_phase phase = 0; phase < ARRAY_LEN(allowed); phase++)
		for (enum frame_type type = 0; type < 64; type++) {
			rig->events = (struct agent_events){ phase, .file_bytes_left = 100,
							     .file_count = 1 };
			assert_int_equal(accepts(rig, type, A_FILE), (allowed[phase] >> type) & 1);
		}
}

static void empty_frames_cannot_keep_the_daemon_busy(void **state)
{
	struct rig *rig = *state;

	assert_true(accepts(rig, FRAME_FILE, A_FILE));
	expect_refusal(rig, FRAME_FILE_DATA, "", ERROR_INVALID);
	rig->events.phase = AGENT_RUNNING;
	expect_refusal(rig, FRAME_STDOUT, "", ERROR_INVALID);
	expect_refusal(rig, FRAME_STDERR, "", ERROR_INVALID);
}

static void file_cannot_lie_outside_the_task_s_folder(void **state)
{
	expect_refusal(*state, FRAME_FILE, "{\"path\":\"/etc/passwd\"}", ERROR_INVALID);
	expect_refusal(*state, FRAME_FILE, "{\"path\":\"a/../../b\"}", ERROR_INVALID);
	expect_refusal(*state, FRAME_FILE, "{\"path\":\"a\",\"path_base64\":\"L2E=\"}",
		       ERROR_INVALID);
	expect_refusal(*state, FRAME_FILE, "{\"path\":", ERROR_INVALID);
}

static void bytes_need_a_regular_file(void **state)
{
	expect_refusal(*state, FRAME_FILE_DATA, "x", ERROR_INVALID);
	assert_true(accepts(*state, FRAME_FILE,
			    "{\"path\":\"a\",\"type\":\"symlink\",\"target\":\"/\"}"));
	expect_refusal(*state, FRAME_FILE_DATA, "x", ERROR_INVALID);
}

static void bytes_of_all_files_count_against_one_limit(void **state)
{
	for (int i = 0; i < 2; i++)
		assert_true(accepts(*state, FRAME_FILE, A_FILE) &&
			    accepts(*state, FRAME_FILE_DATA, "12345"));
	expect_refusal(*state, FRAME_FILE_DATA, "x", ERROR_TOO_LARGE);
}

static void number_of_files_is_limited(void **state)
{
	struct rig *rig = *state;

	rig->events.file_count = FILES_MAX - 1;
	assert_true(accepts(rig, FRAME_FILE, A_FILE));
	expect_refusal(rig, FRAME_FILE, A_FILE, ERROR_TOO_LARGE);
}

/* From a sound report of exit code 0, with the fields of `changes`. */
static bool read_end(const char *changes, struct run_result *result)
{
	scoped_json *report =
		json_pack("{si sb sb si si si}", "status", 0, "timed_out", 0, "out_of_memory", 0,
			  "wall_ms", 1, "cpu_ms", 2, "peak_memory_bytes", 3);
	struct error err;

	json_object_update_new(report, json_parse_object(changes, strlen(changes), &err));
	return run_result_from_agent(result, report, 1000, &(struct vm_size){ 0 }, &err);
}

static void end_gets_its_reason_and_a_shell_s_exit_code(NO_STATE)
{
	static const struct {
		const char *changes;
		enum run_reason reason;
		int exit_code;
	} ends[] = {
		{ "{}", RUN_EXITED, 0 },
		{ "{\"status\":65280}", RUN_EXITED, 255 },
		{ "{\"status\":139}", RUN_SIGNALED, 139 },
		{ "{\"status\":9,\"out_of_memory\":true}", RUN_OUT_OF_MEMORY, 137 },
		{ "{\"status\":9,\"out_of_memory\":true,\"timed_out\":true}", RUN_TIMEOUT, 124 },
	};
	struct run_result result;

	for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
		assert_true(read_end(ends[i].changes, &result));
		assert_int_equal(result.reason, ends[i].reason);
		assert_int_equal(result.exit_code, ends[i].exit_code);
		assert_true(result.wall_ms == 1 && result.cpu_ms == 2 &&
			    result.peak_memory_bytes == 3);
	}
}

static void impossible_end_is_refused(NO_STATE)
{
	static const char *const wrong[] = {
		"{\"status\":127}",	      "{\"status\":null}", "{\"timed_out\":1}",
		"{\"wall_ms\":-1}",	      "{\"cpu_ms\":-1}",   "{\"cpu_ms\":1.5}",
		"{\"peak_memory_bytes\":-1}",
	};
	struct run_result result;

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		assert_false(read_end(wrong[i], &result));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(run_that_keeps_the_protocol_passes),
		TEST(each_phase_takes_only_its_own_frames),
		TEST(empty_frames_cannot_keep_the_daemon_busy),
		TEST(file_cannot_lie_outside_the_task_s_folder),
		TEST(bytes_need_a_regular_file),
		TEST(bytes_of_all_files_count_against_one_limit),
		TEST(number_of_files_is_limited),
		cmocka_unit_test(end_gets_its_reason_and_a_shell_s_exit_code),
		cmocka_unit_test(impossible_end_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
