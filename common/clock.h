/* Time, in milliseconds. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#define SECONDS(n) ((int64_t)(n)*1000)
#define MINUTES(n) SECONDS((n)*60)
#define DAYS(n) MINUTES((n)*24 * 60)

/* A deadline is a value of now_ms(), or this. */
#define NO_DEADLINE INT64_MAX

/* The monotonic clock, which all of a host's processes share. */
int64_t now_ms(void);

/* The same in microseconds, for measuring. */
int64_t now_us(void);

/* Time since 1970. */
int64_t wall_ms(void);

/* Writes such a time as RFC 3339 has it, in UTC, and returns `text`. */
#define TIME_TEXT_BYTES 40
char *time_to_text(int64_t ms, char text[TIME_TEXT_BYTES]);

/* The timeout for poll() or epoll_wait() that ends at `deadline`. */
int timeout_until(int64_t deadline);

/* pthread_cond_wait() that also returns at `deadline`. */
void cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline);
