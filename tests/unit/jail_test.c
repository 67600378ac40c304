/* The seccomp lists stay short, and the rate limits hold. */
#include <linux/serial_reg.h>
#include <sys/syscall.h>

#include "common/bucket.h"
#include "tests/unit/test.h"
#include "vmm/jail/rules.h"
#include "vmm/x86/serial.h"

#define CALL_NUMBERS 1024

static unsigned count_calls(enum jail_thread thread)
{
	bool seen[CALL_NUMBERS] = { 0 };
	unsigned count = 0;
	const struct jail_rule *lists[] = { jail_rules[thread].rule, jail_rules[thread].more };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		for (const struct jail_rule *rule = lists[i]; rule && rule->reason; rule++) {
			count += !seen[rule->call];
			seen[rule->call] = true;
		}
	return count;
}

static void the_device_thread_has_at_most_25_calls_and_a_vcpu_15(NO_STATE)
{
	assert_in_range(count_calls(JAIL_DEVICE_THREAD), 1, 25);
	assert_in_range(count_calls(JAIL_VCPU_THREAD), 1, 15);
}

static void a_described_vm_has_five_more(NO_STATE)
{
	assert_int_equal(count_calls(JAIL_DESCRIBED_THREAD), count_calls(JAIL_DEVICE_THREAD) + 5);
}

static void expect_conditions(const struct jail_rule *rule)
{
	static const int versatile[] = { SYS_ioctl,   SYS_mmap,	  SYS_mprotect,
					 SYS_madvise, SYS_futex,  SYS_fcntl,
					 SYS_prctl,   SYS_tgkill, SYS_io_uring_register };

	for (; rule && rule->reason; rule++)
		for (size_t i = 0; i < ARRAY_LEN(versatile); i++)
			if (rule->call == versatile[i] && !rule->only_if[0].mask)
				fail_msg("\"%s\" has no condition", rule->reason);
}

static void calls_that_can_do_many_things_are_held_to_their_arguments(NO_STATE)
{
	for (size_t thread = 0; thread < JAIL_THREAD_COUNT; thread++) {
		expect_conditions(jail_rules[thread].rule);
		expect_conditions(jail_rules[thread].more);
	}
}

static void a_zeroed_bucket_limits_nothing(NO_STATE)
{
	struct bucket bucket = { 0 };

	assert_int_equal(bucket_take(&bucket, UINT32_MAX, 7), 7);
}

static void a_burst_is_free_and_the_rest_goes_at_the_rate(NO_STATE)
{
	struct bucket bucket = bucket_full(3, 10);
	int64_t now = 5000;

	assert_int_equal(bucket_take(&bucket, 10, now), now);
	for (int i = 0; i < 300; i++)
		now = bucket_take(&bucket, 1, now);
	assert_int_equal(now, 5000 + SECONDS(100));
}

static void work_larger_than_the_bucket_is_paid_for_afterwards(NO_STATE)
{
	struct bucket bucket = bucket_full(100, 100);

	assert_int_equal(bucket_take(&bucket, 600, 0), SECONDS(5));
	assert_int_equal(bucket_take(&bucket, 100, SECONDS(1)), SECONDS(6));
}

static void rest_saves_up_no_more_than_the_burst(NO_STATE)
{
	struct bucket slow = bucket_full(100, 100), huge = bucket_full(UINT64_MAX, UINT64_MAX);
	int64_t much_later = INT64_MAX / 2;

	assert_int_equal(bucket_take(&slow, 200, much_later), much_later + SECONDS(1));
	assert_int_equal(bucket_take(&huge, UINT32_MAX, much_later), much_later);
}

static void a_flood_on_the_console_sleeps(NO_STATE)
{
	struct error err;
	scoped(loop) *loop = loop_new(&err);
	struct serial serial = { PTHREAD_MUTEX_INITIALIZER, ending_new(loop, &err), .irq_fd = -1,
				 .rate = bucket_full(1000, 100) };
	int64_t started_at = now_ms();

	for (int i = 0; i < 400; i++)
		serial_write(&serial, UART_TX, 'x');
	assert_true(now_ms() - started_at >= 275);
	ending_free(serial.ending);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_device_thread_has_at_most_25_calls_and_a_vcpu_15),
		cmocka_unit_test(a_described_vm_has_five_more),
		cmocka_unit_test(calls_that_can_do_many_things_are_held_to_their_arguments),
		cmocka_unit_test(a_zeroed_bucket_limits_nothing),
		cmocka_unit_test(a_burst_is_free_and_the_rest_goes_at_the_rate),
		cmocka_unit_test(work_larger_than_the_bucket_is_paid_for_afterwards),
		cmocka_unit_test(rest_saves_up_no_more_than_the_burst),
		cmocka_unit_test(a_flood_on_the_console_sleeps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
