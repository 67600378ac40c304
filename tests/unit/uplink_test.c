/*
 * Uplinks between a false VMM, which is a thread, and false gateways, which are this program under
 * that name. The test plays the guest.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "api/core/books.h"
#include "api/core/machine_private.h"
#include "api/network/network_private.h"
#include "common/bounds.h"
#include "common/gateway_protocol.h"
#include "common/paths.h"
#include "tests/unit/false_gateway.h"
#include "tests/unit/home.h"
#include "tests/unit/test.h"

#define PROBES_FAIL "probes-fail" /* while this is beside the program */

struct rig {
	struct home *home;
	struct network *network;
	struct machine machine;
	int listener;
	struct uplink *uplink;
	int wire; /* the VMM's end */
};

static void *play_vmm(void *arg)
{
	struct rig *rig = arg;
	struct wait wait = WAIT_FOR(PATIENCE);
	struct vmm_request request;
	scoped_fds fds = { 0 };
	struct error err;

	must(io_wait(rig->listener, POLLIN, wait, &err));

	scoped_fd int sock = accept4(rig->listener, NULL, NULL, SOCK_CLOEXEC);

	must(unix_receive(sock, &request, sizeof(request), &fds, wait, &err));
	must(request.op == VMM_OP_LINK && fds.count == 1);
	rig->wire = take_fd(&fds.fd[0]);
	must(io_write(sock, &(struct vmm_reply){ .outcome = VMM_DONE }, sizeof(struct vmm_reply),
		      wait, &err));
	return NULL;
}

/* Each rule is long, so that many of them are more than a socket holds. */
static void allow(struct rig *rig, struct uplink *uplink, size_t count)
{
	scoped_json *rules = json_pack("{s[]}", "allow");
	struct error err;

	while (count-- > 0)
		json_array_append_new(json_object_get(rules, "allow"),
				      json_sprintf("%250zu", count));
	assert_true(uplink_connect(uplink, &rig->machine, rules, &err));
}

/* Returns the VMM's end of the new wire. */
static int plug_in(struct rig *rig, struct uplink *uplink, size_t rule_count)
{
	pthread_t vmm;

	must(pthread_create(&vmm, NULL, play_vmm, rig) == 0);
	allow(rig, uplink, rule_count);
	pthread_join(vmm, NULL);
	return rig->wire;
}

struct answer {
	pid_t gateway; /* 0 if the link is down */
	size_t rule_count;
};

static struct answer ask(int wire, const char *command)
{
	char reply[64] = "", *rest;
	struct error err;

	if (send(wire, command, strlen(command), MSG_NOSIGNAL) > 0 &&
	    io_read_some(wire, reply, sizeof(reply) - 1, WAIT_FOR(PATIENCE), &err) < 0)
		assert_int_equal(err.kind, ERROR_CLOSED);

	pid_t gateway = (pid_t)strtol(reply, &rest, 10);

	return (struct answer){ gateway, strtoul(rest, NULL, 10) };
}

/* Even a zombie takes signals. */
static void await_burial(pid_t gateway)
{
	assert_true(gateway > 0);
	for (int64_t deadline = now_ms() + PATIENCE; kill(gateway, 0) == 0; poll(NULL, 0, 1))
		assert_true(now_ms() < deadline);
}

static int set_up(void **state)
{
	struct rig *rig = *state = NEW(struct rig);
	struct error err;

	rig->home = home_new();
	rig->machine.socket_path = xasprintf("%s/vmm", rig->home->path);
	rig->listener = unix_listen(rig->machine.socket_path, 0600, &err);
	must(rig->network =
		     network_open(&(struct network_settings){ 0 }, rig->home->core.db, &err));
	rig->uplink = uplink_new(rig->network, rig->home->owner, "one");
	plug_in(rig, rig->uplink, 1);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	uplink_free(rig->uplink);
	network_close(rig->network);
	must(waitpid(-1, NULL, WNOHANG) < 0);
	close_fd(&rig->wire);
	close_fd(&rig->listener);
	free(rig->machine.socket_path);
	home_free(rig->home);
	free(rig);
	return 0;
}

static void a_gateway_starts_with_the_first_frame_and_the_latest_rules(void **state)
{
	struct rig *rig = *state;

	allow(rig, rig->uplink, NET_RULES_MAX * (size_t)2);
	assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
	assert_null(network_report(rig->network, "one"));
	assert_int_equal(ask(rig->wire, "hello").rule_count, NET_RULES_MAX * 2);
}

static void new_rules_go_to_the_same_gateway_and_none_take_the_link_down(void **state)
{
	struct rig *rig = *state;
	struct answer before = ask(rig->wire, "hello");
	struct error err;

	allow(rig, rig->uplink, 2);

	struct answer after = ask(rig->wire, "hello");

	assert_int_equal(after.gateway, before.gateway);
	assert_int_equal(after.rule_count, 2);
	assert_true(uplink_connect(rig->uplink, &rig->machine, NULL, &err));
	assert_true(fd_shows(rig->wire, POLLHUP));
	await_burial(before.gateway);
}

static void a_gateway_that_does_not_take_new_rules_is_replaced(void **state)
{
	struct rig *rig = *state;
	pid_t stuck = ask(rig->wire, "hang").gateway;

	allow(rig, rig->uplink, NET_RULES_MAX * (size_t)2);
	await_burial(stuck);
	assert_int_equal(ask(rig->wire, "hello").rule_count, NET_RULES_MAX * 2);
}

static void a_gateway_that_floods_stalls_nobody(void **state)
{
	struct rig *rig = *state;
	scoped_fd int first_wire = rig->wire;
	scoped(uplink) *other = uplink_new(rig->network, rig->home->owner, "other");

	ask(first_wire, "flood");
	assert_int_equal(ask(plug_in(rig, other, 3), "hello").rule_count, 3);
	allow(rig, other, 4);
	assert_int_equal(ask(rig->wire, "hello").rule_count, 4);
	json_decref(network_report(rig->network, "one"));
}

static void failing_gateways_are_reported_and_replaced_ever_more_slowly(void **state)
{
	struct rig *rig = *state;
	pid_t gateway = ask(rig->wire, "hello").gateway;

	for (int i = 0; i < 4; i++) {
		int64_t began = now_ms();

		if (i % 2)
			ask(rig->wire, "babble");
		else
			kill(gateway, SIGKILL);
		await_burial(gateway);
		gateway = ask(rig->wire, "hello").gateway;
		assert_true(gateway > 0 && now_ms() - began >= GATEWAY_REST_MIN_MS << i);
	}

	scoped_json *report = network_report(rig->network, "one");
	json_t *failure = json_array_get(json_object_get(report, "refused"), 0);

	assert_contains(json_get_text(failure, "rule"), "the gateway failed");
	assert_int_equal(db_integer(failure, "count"), 4);
}

static void an_alarm_that_finds_no_frame_is_not_the_last(void **state)
{
	struct rig *rig = *state;

	lookout_forget(rig->network->lookout, rig->uplink->wire);
	uplink_attend(rig->uplink);
	assert_true(ask(rig->wire, "hello").gateway > 0);
}

static void a_first_frame_that_is_also_the_last_gets_a_gateway(void **state)
{
	struct rig *rig = *state;
	scoped_heap char *path = xasprintf("%s/mark", rig->home->path);
	scoped_fd int mark = creat(path, 0600);

	lookout_forget(rig->network->lookout, rig->uplink->wire);
	must(mark >= 0 && dprintf(rig->wire, "unlink %s", path) > 0);
	close_fd(&rig->wire);
	uplink_disconnect(rig->uplink);
	for (int64_t deadline = now_ms() + PATIENCE; access(path, F_OK) == 0; poll(NULL, 0, 1))
		assert_true(now_ms() < deadline);
}

static void a_gateway_outlives_its_vm_for_a_time_that_nobody_waits_for(void **state)
{
	struct rig *rig = *state;
	pid_t gateway = ask(rig->wire, "hang").gateway;
	int64_t began = now_ms();

	uplink_disconnect(rig->uplink);
	assert_true(now_ms() - began < GATEWAY_DRAIN_MS && fd_shows(rig->wire, POLLHUP));
	await_burial(gateway);
	assert_true(now_ms() - began >= GATEWAY_DRAIN_MS);
}

static void turning_the_network_off_leaves_no_gateway_any_time(void **state)
{
	struct rig *rig = *state;
	pid_t draining = ask(rig->wire, "hang").gateway;
	int64_t began = now_ms();
	struct error err;

	uplink_disconnect(rig->uplink);
	close_fd(&rig->wire);

	pid_t serving = ask(plug_in(rig, rig->uplink, 1), "hang").gateway;

	assert_true(uplink_connect(rig->uplink, NULL, NULL, &err));
	await_burial(draining);
	await_burial(serving);
	assert_true(now_ms() - began < GATEWAY_DRAIN_MS);
}

static void a_gateway_is_buried_when_its_vm_has_gone(void **state)
{
	struct rig *rig = *state;
	pid_t gateway = ask(rig->wire, "hello").gateway;

	close_fd(&rig->wire);
	await_burial(gateway);
}

static json_t *audit_log(struct rig *rig)
{
	struct error err;

	return books_events(rig->home->core.db, rig->home->core.tenants, NULL, 0, AUDIT_PAGE_MAX,
			    &err);
}

static void a_refusal_is_counted_and_audited_by_the_time_that_the_guest_knows(void **state)
{
	struct rig *rig = *state;

	for (int count = 1; count <= 200; count++) {
		ask(rig->wire, "refuse b\x1b\"é");

		scoped_json *report = network_report(rig->network, "one");
		scoped_json *events = audit_log(rig);
		json_t *refusal = json_array_get(json_object_get(report, "refused"), 0);
		json_t *detail = json_object_get(json_array_get(events, 0), "detail");

		assert_int_equal(db_integer(refusal, "count"), count);
		assert_string_equal(json_get_text(refusal, "to"), "b????");
		assert_int_equal(json_array_size(events), 1);
		assert_string_equal(json_get_text(detail, "to"), "b????");
		assert_string_equal(json_get_text(detail, "rule"), "not allowed");
	}
}

static size_t count_events(struct rig *rig)
{
	scoped_json *events = audit_log(rig);

	return json_array_size(events);
}

static void a_slow_audit_log_holds_up_no_gateway_and_catches_up_unasked(void **state)
{
	struct rig *rig = *state;

	pthread_mutex_lock(&rig->uplink->audit_lock);

	pid_t gateway = ask(rig->wire, "refuse b").gateway;

	allow(rig, rig->uplink, 2);
	assert_int_equal(ask(rig->wire, "hello").gateway, gateway);
	assert_int_equal(count_events(rig), 0);
	pthread_mutex_unlock(&rig->uplink->audit_lock);
	for (int64_t deadline = now_ms() + PATIENCE; count_events(rig) == 0; poll(NULL, 0, 1))
		assert_true(now_ms() < deadline);
}

static void refusals_are_bounded_outlast_the_link_and_are_stored_sealed(void **state)
{
	struct rig *rig = *state;
	scoped_heap char *path = xasprintf("%s/mayfly.db", rig->home->path);
	scoped_buf stored = { 0 };
	struct error err;

	for (int i = 0; i < REFUSALS_AUDITED + 5; i++) {
		scoped_heap char *command = xasprintf("refuse hidden-%-4000d", i);

		ask(rig->wire, command);
	}
	uplink_disconnect(rig->uplink);

	scoped_json *report = network_report(rig->network, "one");
	scoped_json *events = audit_log(rig);

	assert_int_equal(json_array_size(json_object_get(report, "refused")), REFUSALS_LISTED);
	assert_int_equal(db_integer(report, "refused_unlisted"),
			 REFUSALS_AUDITED + 5 - REFUSALS_LISTED);
	assert_true(json_dumpb(report, NULL, 0, JSON_COMPACT) <= REFUSALS_BYTES_MAX);
	assert_int_equal(json_array_size(events), REFUSALS_AUDITED + 1);
	assert_string_equal(json_get_text(json_array_get(events, REFUSALS_AUDITED), "action"),
			    "network.refused_more");

	assert_true(db_scrub(rig->home->core.db, &err));
	assert_true(io_read_file(AT_FDCWD, path, MiB(16), &stored, &err));
	assert_non_null(memmem(stored.data, stored.len, BYTES("network.refused")));
	assert_null(memmem(stored.data, stored.len, BYTES("hidden-")));
}

static void a_probe_is_repeated_only_until_it_succeeds(void **state)
{
	struct rig *rig = *state;
	scoped_heap char *path = path_of_program(PROBES_FAIL);
	scoped_json *rules = json_object();
	struct error err;

	for (int has_succeeded = 0; has_succeeded < 2; has_succeeded++) {
		must(mkdir(path, 0700) == 0);
		assert_true(network_check(rig->network, NULL, &err));
		assert_int_equal(network_check(rig->network, rules, &err), has_succeeded);
		assert_contains(err.message, "can give no VM a network");
		must(rmdir(path) == 0);
		assert_true(network_check(rig->network, rules, &err));
	}
}

static void the_gateway_is_the_one_that_was_there_at_the_start(void **state)
{
	struct rig *rig = *state;
	scoped_heap char *path = path_of_program(GATEWAY_PROGRAM);
	scoped_heap char *aside = path_of_program(GATEWAY_PROGRAM ".aside");
	scoped_json *rules = json_object();
	struct error err;

	must(rename(path, aside) == 0);
	assert_true(ask(rig->wire, "hello").gateway > 0);

	scoped(network) *later = network_open(&(struct network_settings){ 0 }, NULL, &err);

	must(rename(aside, path) == 0);
	assert_false(network_check(later, rules, &err));
	assert_contains(err.message, "missing when the daemon started");
}

static void a_network_that_is_turned_off_stays_so_for_older_rules(void **state)
{
	struct rig *rig = *state;
	scoped_fd int file = file_with(BYTES("{\"enabled\": false}"));
	scoped_heap char *path = xasprintf("/proc/self/fd/%d", file);
	scoped_json *object = json_object();
	struct error err;
	scoped(network) *network =
		network_open(&(struct network_settings){ .policy_path = path }, NULL, &err);
	scoped(uplink) *uplink = uplink_new(network, rig->home->owner, "old");

	assert_false(network_check(network, object, &err));
	assert_int_equal(err.kind, ERROR_DENIED);
	allow(rig, uplink, 1);
	assert_false(fd_shows(rig->listener, POLLIN));
	network_brief_guest(network, object, object);
	assert_int_equal(json_object_size(object), 0);
}

#define rig_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_gateway_starts_with_the_first_frame_and_the_latest_rules),
		rig_test(new_rules_go_to_the_same_gateway_and_none_take_the_link_down),
		rig_test(a_gateway_that_does_not_take_new_rules_is_replaced),
		rig_test(a_gateway_that_floods_stalls_nobody),
		rig_test(failing_gateways_are_reported_and_replaced_ever_more_slowly),
		rig_test(an_alarm_that_finds_no_frame_is_not_the_last),
		rig_test(a_first_frame_that_is_also_the_last_gets_a_gateway),
		rig_test(a_gateway_outlives_its_vm_for_a_time_that_nobody_waits_for),
		rig_test(turning_the_network_off_leaves_no_gateway_any_time),
		rig_test(a_gateway_is_buried_when_its_vm_has_gone),
		rig_test(a_refusal_is_counted_and_audited_by_the_time_that_the_guest_knows),
		rig_test(a_slow_audit_log_holds_up_no_gateway_and_catches_up_unasked),
		rig_test(refusals_are_bounded_outlast_the_link_and_are_stored_sealed),
		rig_test(a_probe_is_repeated_only_until_it_succeeds),
		rig_test(the_gateway_is_the_one_that_was_there_at_the_start),
		rig_test(a_network_that_is_turned_off_stays_so_for_older_rules),
	};

	scoped_heap char *link = path_of_program(GATEWAY_PROGRAM);
	scoped_heap char *probes_fail = path_of_program(PROBES_FAIL);

	if (ends_with(argv[0], GATEWAY_PROGRAM) && argc > 1)
		_exit(access(probes_fail, F_OK) == 0);
	if (ends_with(argv[0], GATEWAY_PROGRAM))
		play_gateway();
	rmdir(probes_fail);
	signal(SIGPIPE, SIG_IGN);
	unlink(link);
	must(symlink(basename(argv[0]), link) == 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
