#include "vmm/x86/rtc.h"

/* Linux's include/linux/mc146818rtc.h */
enum {
	SECOND = 0,
	MINUTE = 2,
	HOUR = 4,
	WEEKDAY = 6,
	DAY,
	MONTH,
	YEAR,
	RATE,
	CONTROL,
	VALIDITY = 13,
	CENTURY = 0x32,
	REGISTERS = 0x80,
};

enum { RATE_USUAL = 0x26, CONTROL_24_HOURS = 0x02, BATTERY_IS_GOOD = 0x80 };

#define DAY_SECONDS 86400

struct date {
	unsigned year, month, day; /* the last two from 0 */
};

static unsigned days_in(struct date date)
{
	static const uint8_t days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	bool is_leap = date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);

	return days[date.month] + (unsigned)(date.month == 1 && is_leap);
}

/* By hand, since gmtime_r() opens the time zone's file, and a vCPU's thread may not. */
static struct date date_after(unsigned days)
{
	struct date date = { 1970, 0, days };

	while (date.day >= days_in(date)) {
		date.day -= days_in(date);
		date.month = (date.month + 1) % 12;
		date.year += date.month == 0;
	}
	return date;
}

static uint8_t in_bcd(unsigned value)
{
	return (uint8_t)(value / 10 % 10 << 4 | value % 10);
}

uint8_t rtc_register(uint8_t index, int64_t seconds)
{
	unsigned days = (unsigned)(MAX(seconds, 0) / DAY_SECONDS);
	unsigned time = (unsigned)(MAX(seconds, 0) % DAY_SECONDS);
	struct date date = date_after(days);
	const uint8_t registers[REGISTERS] = {
		[SECOND] = in_bcd(time % 60),
		[MINUTE] = in_bcd(time / 60 % 60),
		[HOUR] = in_bcd(time / 3600),
		[WEEKDAY] = in_bcd((days + 4) % 7 + 1), /* Sunday is 1 */
		[DAY] = in_bcd(date.day + 1),
		[MONTH] = in_bcd(date.month + 1),
		[YEAR] = in_bcd(date.year),
		[CENTURY] = in_bcd(date.year / 100),
		[RATE] = RATE_USUAL,
		[CONTROL] = CONTROL_24_HOURS,
		[VALIDITY] = BATTERY_IS_GOOD,
	};

	return registers[index % REGISTERS]; /* the top bit masks NMIs */
}
