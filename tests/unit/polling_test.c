/* What makes news for a poller, and what does not. */
#include "api/ops/bulletin.h"
#include "api/ops/gauge.h"
#include "tests/unit/test.h"

#define READING_PERIOD SECONDS(4)

static void a_run_is_news_only_once_it_has_lasted(NO_STATE)
{
	struct bulletin *bulletin = bulletin_new();
	struct tenant tenant = { .name = "t" };
	struct vm_brief run = { .tenant = &tenant };
	struct debut brief = { 0 }, lasting = { 0 };
	struct event_cursor cursor;

	bulletin_note_vm(bulletin, &brief, NULL, &run);
	bulletin_note_vm(bulletin, &lasting, NULL, &run);
	brief.due_at = lasting.due_at = NO_DEADLINE;
	bulletin_note_vm(bulletin, &brief, &run, NULL);
	assert_int_equal(bulletin_version(bulletin, TOPIC_VMS, &cursor), 0);
	assert_int_equal(cursor.number, 1); /* a follower still hears of the one left out */
	assert_int_equal(bulletin_present(bulletin).number, 3);
	assert_int_equal(bulletin_version(bulletin, TOPIC_SANDBOXES, &cursor), 3);

	lasting.due_at = now_ms();
	assert_int_equal(bulletin_version(bulletin, TOPIC_VMS, &cursor), 1);
	assert_int_equal(cursor.number, 3);
	assert_false(lasting.is_young);
	bulletin_note_vm(bulletin, &lasting, &run, NULL);
	assert_int_equal(bulletin_version(bulletin, TOPIC_VMS, &cursor), 2);
	assert_int_equal(bulletin_version(bulletin, TOPIC_LASTING, &cursor), 0);
	bulletin_free(bulletin);
}

static void a_sandbox_is_news_at_once(NO_STATE)
{
	struct bulletin *bulletin = bulletin_new();
	struct tenant tenant = { .name = "t" };
	struct debut debut = { 0 };
	struct event_cursor cursor;

	bulletin_note_vm(bulletin, &debut, NULL,
			 &(struct vm_brief){ .tenant = &tenant, .is_lasting = true });
	assert_int_equal(bulletin_version(bulletin, TOPIC_VMS, &cursor), 1);
	assert_int_equal(bulletin_version(bulletin, TOPIC_LASTING, &cursor), 1);
	bulletin_free(bulletin);
}

/* Whether it is due after one more of the ledger's readings. */
static bool is_due_after(struct gauge *gauge, int64_t cpu_ms, bool is_watched)
{
	struct cpu_reading cpu = { .ms = gauge->cpu.ms + cpu_ms,
				   .at = gauge->cpu.at + READING_PERIOD };

	return gauge_is_due(gauge, cpu, cpu.at, is_watched);
}

static void a_vm_that_only_ticks_is_sampled_rarely(NO_STATE)
{
	struct gauge unwatched = { .has_use = true, .sock = -1, .cpu.at = 1 }, watched = unwatched;

	while (!is_due_after(&unwatched, 2, false))
		;
	assert_int_equal(unwatched.cpu.ms, 1000);
	while (!is_due_after(&watched, 2, true))
		;
	assert_in_range(watched.cpu.at, MINUTES(5), MINUTES(5) + READING_PERIOD);
}

static void a_call_is_sampled_however_little_cpu_it_took(NO_STATE)
{
	struct gauge gauge = { .has_use = true, .sock = -1, .cpu.at = 1 };

	assert_false(is_due_after(&gauge, 0, true));
	gauge_expect_work(&gauge, gauge.cpu.at);
	for (int i = 0; i < 10; i++)
		assert_false(is_due_after(&gauge, 0, false));
	assert_true(is_due_after(&gauge, 0, true));
	gauge.sampled_at = gauge.cpu.at;
	assert_false(is_due_after(&gauge, 0, true));
}

static void a_little_work_is_sampled_whenever_somebody_looks(NO_STATE)
{
	struct gauge gauge = { .has_use = true, .sock = -1, .cpu.at = 1 };

	assert_false(is_due_after(&gauge, 15, true));
	assert_false(is_due_after(&gauge, 15, false));
	for (int i = 0; i < 100; i++)
		assert_false(is_due_after(&gauge, 0, false));
	assert_true(is_due_after(&gauge, 0, true));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_run_is_news_only_once_it_has_lasted),
		cmocka_unit_test(a_sandbox_is_news_at_once),
		cmocka_unit_test(a_vm_that_only_ticks_is_sampled_rarely),
		cmocka_unit_test(a_call_is_sampled_however_little_cpu_it_took),
		cmocka_unit_test(a_little_work_is_sampled_whenever_somebody_looks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
