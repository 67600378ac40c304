/* How a VM ends, and the loop that hears of it. */
#include "vmm/ending.h"

#include "tests/unit/test.h"

struct rig {
	struct loop *loop;
	struct ending *ending;
	struct vmm_report report;
};

static int set_up(void **state)
{
	struct rig *rig = NEW(struct rig);
	struct error err;

	rig->loop = loop_new(&err);
	rig->ending = ending_new(rig->loop, &err);
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	ending_free(rig->ending);
	loop_free(rig->loop);
	free(rig);
	return 0;
}

static void print(struct ending *ending, const char *text)
{
	while (*text)
		ending_note_console(ending, *text++);
}

static void first_cause_stands(void **state)
{
	struct rig *rig = *state;

	assert_false(ending_has_come(rig->ending));
	ending_declare(rig->ending, VMM_END_GUEST, "a %s", "panic");
	ending_declare(rig->ending, VMM_END_HOST, "its echo");
	ending_report(rig->ending, &rig->report);
	assert_int_equal(rig->report.end, VMM_END_GUEST);
	assert_string_equal(rig->report.message, "a panic");
}

static void long_cause_is_cut_to_fit(void **state)
{
	struct rig *rig = *state;

	ending_declare(rig->ending, VMM_END_HOST, "%01000d", 0);
	ending_report(rig->ending, &rig->report);
	assert_int_equal(strlen(rig->report.message), VMM_MESSAGE_BYTES - 1);
}

static void console_keeps_its_last_bytes_without_carriage_returns(void **state)
{
	struct rig *rig = *state;

	print(rig->ending, "first\r\n");
	ending_report(rig->ending, &rig->report);
	assert_int_equal(rig->report.console_len, strlen("first\n"));
	assert_memory_equal(rig->report.console, "first\n", strlen("first\n"));

	for (int i = 0; i < 1000; i++)
		print(rig->ending, "1234567\r\n");
	print(rig->ending, "end");
	ending_report(rig->ending, &rig->report);
	assert_int_equal(rig->report.console_len, CONSOLE_TAIL_BYTES);
	assert_memory_equal(rig->report.console, "4567\n1", 6);
	assert_memory_equal(rig->report.console + CONSOLE_TAIL_BYTES - 5, "7\nend", 5);
}

static void *panic(void *ending)
{
	print(ending, "oops");
	ending_declare(ending, VMM_END_GUEST, "a panic");
	return NULL;
}

static void any_thread_may_end_the_vm_and_that_wakes_the_loop(void **state)
{
	struct rig *rig = *state;
	pthread_t vcpus[4];

	for (size_t i = 0; i < ARRAY_LEN(vcpus); i++)
		assert_int_equal(pthread_create(&vcpus[i], NULL, panic, rig->ending), 0);
	assert_true(loop_turn(rig->loop, now_ms() + PATIENCE));
	assert_true(ending_has_come(rig->ending));
	for (size_t i = 0; i < ARRAY_LEN(vcpus); i++)
		pthread_join(vcpus[i], NULL);
	ending_report(rig->ending, &rig->report);
	assert_int_equal(rig->report.console_len, ARRAY_LEN(vcpus) * strlen("oops"));
	assert_false(loop_turn(rig->loop, 0));
}

struct rivals {
	struct loop *loop;
	struct rival {
		struct watch bell;
		struct rivals *both;
	} one[2];
	int served;
};

static void remove_both(struct watch *bell, uint32_t events)
{
	struct rivals *both = container_of(bell, struct rival, bell)->both;

	(void)events;
	both->served++;
	loop_close(both->loop, &both->one[0].bell);
	loop_close(both->loop, &both->one[1].bell);
}

static void watch_that_is_removed_misses_the_event_it_had_coming(void **state)
{
	struct rig *rig = *state;
	struct rivals both = { .loop = rig->loop };
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(both.one); i++) {
		both.one[i] = (struct rival){ .bell.ready = remove_both, .both = &both };
		assert_true(loop_add_bell(rig->loop, &both.one[i].bell, &err));
		loop_ring(both.one[i].bell.fd);
	}
	assert_true(loop_turn(rig->loop, 0));
	assert_int_equal(both.served, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(first_cause_stands),
		TEST(long_cause_is_cut_to_fit),
		TEST(console_keeps_its_last_bytes_without_carriage_returns),
		TEST(any_thread_may_end_the_vm_and_that_wakes_the_loop),
		TEST(watch_that_is_removed_misses_the_event_it_had_coming),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
