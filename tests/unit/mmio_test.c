/* The registers and the life that all devices share, on a device that only returns requests. */
#include <poll.h>

#include "tests/unit/driver.h"
#include "tests/unit/test.h"

#define ECHO_ID 99
#define ECHO_FEATURE BIT(3)
#define ECHO_CONFIG "abcdef"

static bool echo(struct virtio_device *device)
{
	struct virtq_chain chain;

	if (!virtq_pop(device->queue, &chain))
		return false;
	virtq_push(device->queue, chain.head, chain.writable.len);
	return true; /* its budget is one request */
}

static void echo_free(struct virtio_device *device)
{
	free(device);
}

static struct virtio_device *echo_new(const struct virtio_host *host)
{
	static const struct virtio_kind kind = {
		.name = "echo", .id = ECHO_ID, .queue_count = 1, .work = echo, .free = echo_free
	};
	struct virtio_device *device = NEW(struct virtio_device);
	struct error err;

	must(virtio_init(device, &kind, host, &err));
	device->features |= ECHO_FEATURE;
	device->config = ECHO_CONFIG;
	device->config_len = strlen(ECHO_CONFIG);
	return device;
}

static int set_up(void **state)
{
	struct driver *driver = driver_new(8);

	driver->device = echo_new(&driver->host);
	*state = driver;
	return 0;
}

static int tear_down(void **state)
{
	assert_string_equal(driver_ending(*state), "");
	driver_free(*state);
	return 0;
}

static void offer(struct driver *driver)
{
	ring_add(driver->ring, &(struct buffer){ 0, 10, true }, 1);
	driver_kick(driver, 0);
}

static unsigned count_answers(struct driver *driver)
{
	struct vring_used_elem used;
	unsigned count = 0;

	driver_run(driver);
	if (driver_take_interrupt(driver))
		while (ring_take(driver->ring, &used))
			count++;
	return count;
}

static bool answers(struct driver *driver)
{
	offer(driver);
	return count_answers(driver) > 0;
}

static void device_shows_what_it_is_and_offers(void **state)
{
	static const uint32_t words[] = { BIT(VIRTIO_RING_F_EVENT_IDX) | ECHO_FEATURE, 1, 0 };
	struct driver *driver = *state;

	assert_int_equal(driver_read(driver, VIRTIO_MMIO_MAGIC_VALUE), 0x74726976);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_VERSION), 2);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_DEVICE_ID), ECHO_ID);
	for (uint32_t i = 0; i < ARRAY_LEN(words); i++) {
		driver_write(driver, VIRTIO_MMIO_DEVICE_FEATURES_SEL, i);
		driver_write(driver, VIRTIO_MMIO_QUEUE_SEL, i);
		assert_int_equal(driver_read(driver, VIRTIO_MMIO_DEVICE_FEATURES), words[i]);
		assert_int_equal(driver_read(driver, VIRTIO_MMIO_QUEUE_NUM_MAX),
				 i == 0 ? VIRTQ_SIZE_MAX : 0);
	}
}

static void config_is_read_at_any_width_and_never_written(void **state)
{
	struct driver *driver = *state;
	char got[8];

	driver_write(driver, VIRTIO_MMIO_CONFIG, 0);
	virtio_mmio_read(driver->device, VIRTIO_MMIO_CONFIG + 1, got, 1);
	assert_int_equal(got[0], 'b');
	virtio_mmio_read(driver->device, VIRTIO_MMIO_CONFIG + 3, got, sizeof(got));
	assert_memory_equal(got, "def\0\0\0\0\0", sizeof(got));
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_BYTES - 4), 0);
}

static void register_access_of_the_wrong_width_does_nothing(void **state)
{
	struct driver *driver = *state;
	uint64_t value = VIRTIO_CONFIG_S_ACKNOWLEDGE;

	virtio_mmio_write(driver->device, VIRTIO_MMIO_STATUS, &value, 1);
	virtio_mmio_write(driver->device, VIRTIO_MMIO_STATUS, &value, 8);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_STATUS), 0);
	virtio_mmio_read(driver->device, VIRTIO_MMIO_MAGIC_VALUE, &value, 8);
	assert_int_equal(value, 0);
}

static void legacy_driver_or_a_feature_not_offered_is_refused(void **state)
{
	static const uint64_t wrong[] = { 0, ECHO_FEATURE,
					  DRIVER_FEATURES | BIT(VIRTIO_F_RING_PACKED),
					  DRIVER_FEATURES | BIT(VIRTIO_RING_F_INDIRECT_DESC) };

	for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
		assert_false(driver_negotiate(*state, wrong[i]));
		driver_describe_queues(*state);
		driver_go(*state);
		assert_false(answers(*state));
	}
}

static void driver_may_do_without_event_idx(void **state)
{
	assert_true(driver_negotiate(*state, BIT(VIRTIO_F_VERSION_1) | ECHO_FEATURE));
	driver_describe_queues(*state);
	driver_go(*state);
	assert_true(answers(*state) && answers(*state));
}

static void requests_wait_for_driver_ok_and_need_no_second_kick(void **state)
{
	driver_negotiate(*state, DRIVER_FEATURES);
	driver_describe_queues(*state);
	for (int i = 0; i < 5; i++)
		assert_false(answers(*state));
	driver_go(*state);
	assert_int_equal(count_answers(*state), 5);
}

static void reset_before_driver_ok_starts_afresh(void **state)
{
	driver_negotiate(*state, DRIVER_FEATURES);
	driver_describe_queues(*state);
	assert_int_equal(driver_read(*state, VIRTIO_MMIO_QUEUE_READY), 1);
	driver_write(*state, VIRTIO_MMIO_STATUS, 0);
	assert_int_equal(driver_read(*state, VIRTIO_MMIO_QUEUE_READY), 0);
	driver_start(*state, ((struct driver *)*state)->device);
	assert_true(answers(*state));
}

static void reset_after_driver_ok_stops_it_until_the_next_driver(void **state)
{
	struct driver *driver = *state;

	driver_start(driver, driver->device);
	driver_write(driver, VIRTIO_MMIO_STATUS, 0);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_STATUS), 0);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_QUEUE_READY), 0);
	assert_false(answers(driver));
	driver_restart(driver, DRIVER_FEATURES);
	assert_true(answers(driver));
}

static void interrupt_shows_until_it_is_acknowledged(void **state)
{
	struct driver *driver = *state;

	driver_start(driver, driver->device);
	offer(driver);
	driver_run(driver);
	driver_write(driver, VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_CONFIG);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_INTERRUPT_STATUS), VIRTIO_MMIO_INT_VRING);
	driver_write(driver, VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_VRING);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_INTERRUPT_STATUS), 0);
}

static struct driver *clone_of(struct driver *original)
{
	scoped_fd int saved = driver_save(original);
	struct driver *clone = driver_clone(original);
	struct error err;

	clone->device = echo_new(&clone->host);
	assert_true(driver_load(clone, saved, &err));
	return clone;
}

static void clone_serves_a_request_whose_kick_was_lost(void **state)
{
	struct driver *driver = *state;

	driver_start(driver, driver->device);
	assert_true(answers(driver));
	offer(driver);

	scoped(driver) *clone = clone_of(driver);

	assert_int_equal(count_answers(clone), 1);
	assert_true(answers(clone));
}

static void clone_carries_on_with_a_negotiation(void **state)
{
	driver_negotiate(*state, DRIVER_FEATURES);
	driver_describe_queues(*state);

	scoped(driver) *clone = clone_of(*state);

	driver_go(clone);
	assert_true(answers(clone));
}

static void *play_vcpu(void *arg)
{
	struct driver *driver = arg;
	struct vring_used_elem used;
	struct error err;

	driver_negotiate(driver, DRIVER_FEATURES);
	driver_describe_queues(driver);
	driver_go(driver);
	for (int i = 0; i < 1000; i++) {
		offer(driver);
		driver_describe_queues(driver);
		while (!ring_take(driver->ring, &used)) {
			must(io_wait(driver->device->irq_fd, POLLIN, WAIT_FOR(PATIENCE), &err));
			driver_take_interrupt(driver);
		}
	}
	driver_write(driver, VIRTIO_MMIO_STATUS, 0);
	ending_declare(driver->host.ending, VMM_END_GUEST, "finished");
	return NULL;
}

/* A reset must wait for the loop, or that would write to rings which the driver has cleared. */
static void *keep_resetting(void *arg)
{
	struct driver *driver = arg;

	for (int i = 0; i < 300; i++) {
		driver_reset(driver);
		driver_negotiate(driver, DRIVER_FEATURES);
		driver_describe_queues(driver);
		must(driver->ring->vring.used->idx == 0);
		driver_go(driver);
		offer(driver);
	}
	ending_declare(driver->host.ending, VMM_END_GUEST, "finished");
	return NULL;
}

static void race_loop_with(void *(*play)(void *driver))
{
	scoped(driver) *driver = driver_new(8);
	pthread_t vcpu;

	driver->device = echo_new(&driver->host);
	assert_int_equal(pthread_create(&vcpu, NULL, play, driver), 0);
	while (!ending_has_come(driver->host.ending)) {
		virtio_serve(driver->device); /* as a socket may cause at any moment */
		driver_wait(driver);
	}
	pthread_join(vcpu, NULL);
	assert_string_equal(driver_ending(driver), "finished");
}

static void rings_are_the_drivers_again_as_soon_as_a_reset_returns(NO_STATE)
{
	race_loop_with(keep_resetting);
}

static void vcpu_and_loop_lose_no_kick_or_interrupt_between_them(NO_STATE)
{
	race_loop_with(play_vcpu);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(device_shows_what_it_is_and_offers),
		TEST(config_is_read_at_any_width_and_never_written),
		TEST(register_access_of_the_wrong_width_does_nothing),
		TEST(legacy_driver_or_a_feature_not_offered_is_refused),
		TEST(driver_may_do_without_event_idx),
		TEST(requests_wait_for_driver_ok_and_need_no_second_kick),
		TEST(reset_before_driver_ok_starts_afresh),
		TEST(reset_after_driver_ok_stops_it_until_the_next_driver),
		TEST(interrupt_shows_until_it_is_acknowledged),
		TEST(clone_serves_a_request_whose_kick_was_lost),
		TEST(clone_carries_on_with_a_negotiation),
		cmocka_unit_test(rings_are_the_drivers_again_as_soon_as_a_reset_returns),
		cmocka_unit_test(vcpu_and_loop_lose_no_kick_or_interrupt_between_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
