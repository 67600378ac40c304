#include "common/clock.h"

#include <limits.h>
#include <time.h>

#include "common/util.h"

static int64_t read_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return SECONDS(now.tv_sec) + now.tv_nsec / 1000000;
}

int64_t now_ms(void)
{
	return read_ms(CLOCK_MONOTONIC);
}

int64_t wall_ms(void)
{
	return read_ms(CLOCK_REALTIME);
}

int timeout_until(int64_t deadline)
{
	if (deadline == NO_DEADLINE)
		return -1;

	int64_t left = deadline - now_ms();

	return left < 0 ? 0 : (int)MIN(left, INT_MAX);
}

void cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline)
{
	struct timespec until = { deadline / 1000, deadline % 1000 * 1000000 };

	pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until);
}
