/* What the monitor is made of, without a VM. */
#include <string.h>
#include <sys/socket.h>

#include "api/lasting/guest.h"
#include "api/ops/cards.h"
#include "api/ops/lists.h"
#include "api/ops/reel.h"
#include "tests/unit/test.h"

#define WRITERS 3
#define RUNS_EACH 300

static json_t *describe_number(const void *item)
{
	return json_integer(*(const int *)item);
}

static void a_reel_keeps_the_last_items_in_order(NO_STATE)
{
	struct reel reel = { 3, sizeof(int), .describe = describe_number };
	scoped_buf out = { 0 };

	reel_print(&reel, false, &out);
	for (int i = 1; i <= 5; i++) {
		reel_add(&reel, &i);
		reel_print(&reel, i % 2, &out);
	}
	assert_holds(&out, "[][1][1,2][3,2,1][2,3,4][5,4,3]");
	reel_release(&reel);
}

static void a_histogram_is_cumulative_and_a_label_is_escaped(NO_STATE)
{
	struct histogram histogram = { 0 };
	struct exposition out = { 0 };

	histogram_add(&histogram, 1000);
	histogram_add(&histogram, 1001);
	histogram_add(&histogram, 1000000000);
	expose_family(&out, "t", "histogram", "Help.");
	expose_histogram(&out, NULL, &histogram);
	expose_value(&out, LABELS("a", "\"x\\\n", "b", ""), 1);
	assert_contains(out.text.data, "t_bucket{le=\"0.001\"} 1\nt_bucket{le=\"0.0025\"} 2\n");
	assert_contains(out.text.data, "t_bucket{le=\"+Inf\"} 3\nt_sum 1000.002001\nt_count 3\n");
	assert_contains(out.text.data, "t{a=\"\\\"x\\\\\\n\",b=\"\"} 1\n");
	buf_release(&out.text);
}

struct author {
	const char *text;
	unsigned printings;
};

static void print_text(void *context, struct buf *out)
{
	struct author *author = context;

	author->printings++;
	buf_add_text(out, author->text);
}

static struct edition *lend(struct press *press, struct author *author, uint64_t version,
			    uint64_t *event)
{
	struct manuscript manuscript = { version, { .number = *event }, print_text, author, false };
	struct edition *edition = press_lend(press, &manuscript);

	*event = manuscript.cursor.number;
	return edition;
}

static void a_press_prints_once_and_keeps_the_etag_of_the_same_text(NO_STATE)
{
	struct press press = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct author author = { "old", 0 };
	struct edition *loans[5];
	uint64_t event = 7;

	loans[0] = lend(&press, &author, 1, &event);
	loans[1] = lend(&press, &author, 1, &event);
	assert_int_equal(author.printings, 1);
	press.rests_until_us = 0;
	loans[2] = lend(&press, &author, 2, &event);
	assert_ptr_equal(loans[2], loans[0]);

	/* While it rests, the cursor is that of the text that is lent. */
	author.text = "new";
	press.rests_until_us = INT64_MAX;
	event = 9;
	loans[3] = lend(&press, &author, 3, &event);
	assert_int_equal(event, 7);
	press.rests_until_us = 0;
	loans[4] = lend(&press, &author, 3, &event);
	press_release(&press);
	assert_string_equal(loans[3]->text.data, "old");
	assert_string_equal(loans[4]->text.data, "new");
	assert_string_not_equal(loans[4]->etag, loans[0]->etag);
	for (size_t i = 0; i < ARRAY_LEN(loans); i++)
		edition_return(loans[i]);
}

static void note_run(struct bulletin *bulletin, struct tenant *tenant, int64_t ms)
{
	struct run_story story = { .task_began = true,
				   .reason = ms % 10 ? RUN_EXITED : RUN_TIMEOUT };

	for (enum run_phase phase = 0; phase < PHASE_COUNT; phase++)
		story.ended_us[phase] = ms * 1000;
	bulletin_note_run(bulletin, &(struct vm_brief){ .tenant = tenant }, &story);
}

static void a_run_ends_when_its_story_says_and_not_when_it_is_noted(NO_STATE)
{
	struct bulletin *bulletin = bulletin_new();
	struct tenant tenant = { .name = "t" };
	scoped_buf out = { 0 };

	bulletin_note_run(bulletin, &(struct vm_brief){ .tenant = &tenant },
			  &(struct run_story){ .ended_wall_ms = 1234 });
	bulletin_print_runs(bulletin, &out);
	assert_contains(out.data, "\"ended_at\":\"1970-01-01T00:00:01.234Z\"");
	bulletin_free(bulletin);
}

static void a_sample_has_its_intervals_percentiles_and_peaks(NO_STATE)
{
	struct bulletin *bulletin = bulletin_new();
	struct tenant tenant = { .name = "t" };
	struct vm_brief vm = { .tenant = &tenant, .memory_mib = 512 };
	struct debut debut = { 0 };
	scoped_buf out = { 0 };

	bulletin_note_vm(bulletin, &debut, NULL, &vm);
	bulletin_note_vm(bulletin, &debut, &vm, NULL);
	for (int64_t ms = 100; ms > 0; ms--)
		note_run(bulletin, &tenant, ms);
	bulletin_take_sample(bulletin, 0, NULL);
	bulletin_take_sample(bulletin, 0, NULL);
	bulletin_print_history(bulletin, &out);
	assert_contains(out.data, "\"runs\":100,\"failed_runs\":10,\"vms\":1,\"paused\":0,"
				  "\"memory_mib\":512");
	assert_contains(out.data, "\"total_p50_ms\":50.0,\"total_p95_ms\":95.0}");
	assert_contains(out.data, "\"vms\":0,\"paused\":0,\"memory_mib\":0,\"cpu_percent\":0}]");
	bulletin_free(bulletin);
}

static void a_reader_that_falls_too_far_behind_is_moved_to_the_present(NO_STATE)
{
	struct bulletin *bulletin = bulletin_new();
	struct tenant tenant = { .name = "t" };
	struct event_cursor late, in_time;
	scoped_buf out = { 0 };

	bulletin_version(bulletin, TOPIC_RUNS, &late);
	note_run(bulletin, &tenant, 1);
	bulletin_version(bulletin, TOPIC_RUNS, &in_time);
	for (size_t i = 0; i < EVENTS_KEPT; i++)
		note_run(bulletin, &tenant, 1);
	assert_false(bulletin_read_events(bulletin, &late, 0, &out));
	assert_int_equal(late.number, EVENTS_KEPT + 1);
	assert_true(bulletin_read_events(bulletin, &in_time, 0, &out));
	assert_int_equal(in_time.number, 1 + EVENTS_AT_ONCE);
	bulletin_free(bulletin);
}

struct writer {
	pthread_t thread;
	struct windows *windows;
	struct tenant tenant;
};

static void *write_runs(void *arg)
{
	struct writer *writer = arg;

	for (size_t i = 0; i < RUNS_EACH; i++) {
		scoped(window) *hosts = window_open(writer->windows, NULL);
		scoped(window) *own = window_open(writer->windows, &writer->tenant);

		note_run(hosts->bulletin, &writer->tenant, 1);
		note_run(own->bulletin, &writer->tenant, 1);
	}
	return NULL;
}

static void a_reader_misses_nothing_of_many_writers_and_the_deleted_are_forgotten(NO_STATE)
{
	struct windows *windows = windows_new();
	struct window *hosts = window_open(windows, NULL);
	struct writer writers[WRITERS] = { 0 };
	struct tenant_figures first;
	struct event_cursor cursor;
	scoped_buf out = { 0 };
	size_t lines = 0;

	bulletin_version(hosts->bulletin, TOPIC_RUNS, &cursor);
	for (struct writer *writer = writers; writer < writers + WRITERS; writer++) {
		writer->windows = windows;
		assert_int_equal(pthread_create(&writer->thread, NULL, write_runs, writer), 0);
	}
	while (cursor.number < (uint64_t)WRITERS * RUNS_EACH) {
		assert_true(bulletin_read_events(hosts->bulletin, &cursor, now_ms() + MINUTES(1),
						 &out));
		windows_take_samples(windows, &(struct sample){ 0 });
	}
	for (size_t i = 0; i < WRITERS; i++)
		pthread_join(writers[i].thread, NULL);
	for (size_t i = 0; i < out.len; i++)
		lines += out.data[i] == '\n';
	assert_int_equal(lines, WRITERS * RUNS_EACH);
	assert_int_equal(windows_figures(windows, &first, 1), WRITERS);
	assert_int_equal(first.figures.runs[RUN_EXITED], RUNS_EACH);

	writers[0].tenant.deleted = true;
	windows_take_samples(windows, &(struct sample){ 0 });
	writers[0].tenant.deleted = false;
	assert_int_equal(windows_figures(windows, &first, 1), WRITERS - 1);
	window_close(hosts);
	windows_free(windows);
}

static json_t *printed(void (*print)(struct monitor *, const struct tenant *, struct buf *),
		       struct monitor *monitor)
{
	scoped_buf text = { 0 };
	struct error err;

	print(monitor, NULL, &text);
	return json_parse(buf_text(&text), text.len, &err);
}

static void make_busy(void *count, void *note, const struct sandbox_info *info,
		      const struct machine *machine)
{
	struct gauge *gauge = &((struct card *)note)->gauge;

	(void)info;
	(void)machine;
	gauge->has_use = true;
	gauge->use.cpu_percent = 100;
	++*(unsigned *)count;
}

static void the_lists_follow_the_table_and_are_bounded(NO_STATE)
{
	struct core core = { .sandboxes = sandboxes_new("node", NULL, NULL) };
	struct monitor monitor = { &core, .windows = windows_new() };
	struct tenant tenant = { .name = "t" };
	struct sandbox_info info = { .tenant = &tenant,
				     .state = SANDBOX_PAUSED,
				     .is_lasting = true };
	struct sandbox *all[PAUSED_LISTED_MAX + 2];

	info.terms.labels = json_object();
	all[0] = sandbox_enlist(core.sandboxes, &info);
	cards_deal(&monitor);
	json_decref(printed(lists_print_sandboxes, &monitor));
	sandbox_set_state(all[0], SANDBOX_RESUMING);

	scoped_json *one = printed(lists_print_sandboxes, &monitor);
	const json_t *entry = json_array_get(json_object_get(one, "sandboxes"), 0);

	assert_string_equal(json_get_text(entry, "state"), "resuming");
	assert_true(json_is_integer(json_object_get(entry, "age_ms")));

	unsigned made_busy = 0;

	sandboxes_inspect_seated(core.sandboxes, make_busy, &made_busy);
	sandboxes_inspect_all(core.sandboxes, NULL, make_busy, &made_busy);
	assert_int_equal(made_busy, 1);
	sandbox_set_state(all[0], SANDBOX_STOPPED);

	scoped_buf stopped = { 0 };

	lists_print_vms(&monitor, NULL, &stopped);
	assert_contains(stopped.data, "\"cpu_percent\":0,");
	for (size_t i = 1; i < ARRAY_LEN(all); i++)
		all[i] = sandbox_enlist(core.sandboxes, &info);

	scoped_json *many = printed(lists_print_vms, &monitor);

	assert_int_equal(json_array_size(json_object_get(many, "vms")), PAUSED_LISTED_MAX + 1);
	assert_int_equal(json_integer_value(json_object_get(many, "unlisted")), 1);
	assert_null(printed(lists_print_sandboxes, &monitor));
	assert_false(cards_sample(&monitor, true));
	sandbox_free(all[0]);
	sandboxes_observe(core.sandboxes, NULL);
	for (size_t i = 1; i < ARRAY_LEN(all); i++)
		sandbox_free(all[i]);
	sandbox_info_release(&info);
	windows_free(monitor.windows);
	sandboxes_free(core.sandboxes);
}

static void the_message_in_the_lists_has_no_words_of_a_guest(NO_STATE)
{
	scoped_info info = { 0 };
	struct lasting lasting = { .info = &info };

	guest_note_failure(&lasting, &(struct error){ ERROR_GUEST, "private" });
	assert_null(strstr(json_string_value(info.why_stopped), "private"));
	guest_note_failure(&lasting, &(struct error){ ERROR_DAMAGED, "private" });
	assert_null(strstr(json_string_value(info.why_stopped), "private"));
	guest_note_failure(&lasting, &(struct error){ ERROR_QUOTA, "stored_mib" });
	assert_string_equal(json_string_value(info.why_stopped), "stored_mib");
}

static void a_vmm_that_stalls_or_lies_is_not_waited_for_or_believed(NO_STATE)
{
	struct vmm_counters lie = { .console_len = UINT32_MAX }, taken;
	struct vmm_reply reply = { .outcome = VMM_DONE };
	struct error err;
	int pair[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	assert_false(machine_take_counters(pair[0], &taken, &err));
	assert_int_equal(err.kind, ERROR_TIMEOUT);
	assert_true(io_write(pair[1], &reply, sizeof(reply), WAIT_FOREVER, &err));
	assert_false(machine_take_counters(pair[0], &taken, &err));
	assert_int_equal(err.kind, ERROR_TIMEOUT);
	assert_true(io_write(pair[1], &lie, sizeof(lie), WAIT_FOREVER, &err));
	assert_true(machine_take_counters(pair[0], &taken, &err));
	assert_int_equal(taken.console_len, CONSOLE_TAIL_BYTES);
	close(pair[0]);
	close(pair[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reel_keeps_the_last_items_in_order),
		cmocka_unit_test(a_histogram_is_cumulative_and_a_label_is_escaped),
		cmocka_unit_test(a_press_prints_once_and_keeps_the_etag_of_the_same_text),
		cmocka_unit_test(a_run_ends_when_its_story_says_and_not_when_it_is_noted),
		cmocka_unit_test(a_sample_has_its_intervals_percentiles_and_peaks),
		cmocka_unit_test(a_reader_that_falls_too_far_behind_is_moved_to_the_present),
		cmocka_unit_test(
			a_reader_misses_nothing_of_many_writers_and_the_deleted_are_forgotten),
		cmocka_unit_test(the_lists_follow_the_table_and_are_bounded),
		cmocka_unit_test(the_message_in_the_lists_has_no_words_of_a_guest),
		cmocka_unit_test(a_vmm_that_stalls_or_lies_is_not_waited_for_or_believed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
