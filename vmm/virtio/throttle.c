#include "vmm/virtio/throttle.h"

#include <string.h>
#include <sys/timerfd.h>

/* A bucket gains whole tokens a second, and a limit may be one operation a minute. */
#define TOKENS_PER_OPERATION 1000

static uint64_t scale(uint64_t value, uint64_t factor, uint64_t divisor)
{
	unsigned __int128 result = (unsigned __int128)value * factor / divisor;

	return (uint64_t)MIN(MAX(result, 1), UINT64_MAX);
}

static void meter_set(struct meter *meter, const struct vmm_bucket *setting, uint32_t weight)
{
	if (memcmp(&meter->setting, setting, sizeof(*setting)) == 0)
		return;
	*meter = (struct meter){ .setting = *setting, .burst_left = setting->one_time_burst };
	if (setting->size > 0 && setting->refill_ms > 0)
		meter->bucket =
			bucket_full(scale(setting->size, weight * SECONDS(1), setting->refill_ms),
				    scale(setting->size, weight, 1));
}

static int64_t meter_take(struct meter *meter, uint32_t count, uint32_t weight, int64_t now)
{
	uint32_t gift = (uint32_t)MIN(count, meter->burst_left);

	meter->burst_left -= gift;
	return bucket_take(&meter->bucket, (count - gift) * weight, now);
}

static void take_tokens(struct throttle *throttle, uint32_t bytes, uint32_t operations)
{
	int64_t now = now_ms();
	int64_t bytes_paid = meter_take(&throttle->bytes, bytes, 1, now);
	int64_t operations_paid =
		meter_take(&throttle->operations, operations, TOKENS_PER_OPERATION, now);
	int64_t paid = MAX(bytes_paid, operations_paid);
	struct itimerspec then = { .it_value = { paid / 1000, paid % 1000 * 1000000 } };

	throttle->is_waiting = paid > now;
	if (throttle->is_waiting)
		timerfd_settime(throttle->timer.fd, TFD_TIMER_ABSTIME, &then, NULL);
}

static void reconsider(struct throttle *throttle)
{
	take_tokens(throttle, 0, 0);
	if (!throttle->is_waiting)
		loop_ring(throttle->bell_fd);
}

static void timer_rang(struct watch *timer, uint32_t events)
{
	(void)events;
	reconsider(container_of(timer, struct throttle, timer));
}

struct throttle throttle_open(void)
{
	return (struct throttle){ .timer = { -1, timer_rang } };
}

bool throttle_set(struct throttle *throttle, const struct vmm_limit *limit, struct loop *loop,
		  int bell_fd, struct error *err)
{
	throttle->bell_fd = bell_fd;
	meter_set(&throttle->bytes, &limit->bytes, 1);
	meter_set(&throttle->operations, &limit->operations, TOKENS_PER_OPERATION);
	if (throttle->is_waiting)
		reconsider(throttle);
	if (throttle->timer.fd >= 0)
		return true;
	throttle->timer.fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (throttle->timer.fd < 0)
		return fail_errno(err, "cannot make a timer");
	return loop_add(loop, &throttle->timer, EPOLLIN | EPOLLET, err);
}

void throttle_charge(struct throttle *throttle, uint32_t bytes)
{
	if (throttle->bytes.bucket.rate > 0 || throttle->operations.bucket.rate > 0)
		take_tokens(throttle, bytes, 1);
}

void throttle_release(struct throttle *throttle, struct loop *loop)
{
	loop_close(loop, &throttle->timer);
}
