#include "common/clock.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "common/util.h"

static int64_t read_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return SECONDS(now.tv_sec) * 1000 + now.tv_nsec / 1000;
}

int64_t now_ms(void)
{
	return now_us() / 1000;
}

int64_t now_us(void)
{
	return read_us(CLOCK_MONOTONIC);
}

int64_t wall_ms(void)
{
	return read_us(CLOCK_REALTIME) / 1000;
}

char *time_to_text(int64_t ms, char text[TIME_TEXT_BYTES])
{
	time_t seconds = ms / 1000;
	struct tm utc;
	size_t len = strftime(text, TIME_TEXT_BYTES, "%FT%T", gmtime_r(&seconds, &utc));

	snprintf(text + len, TIME_TEXT_BYTES - len, ".%03dZ", (int)(ms % 1000));
	return text;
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
