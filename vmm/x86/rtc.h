/*
 * An MC146818 real-time clock that shows the host's time, in UTC. It cannot be set, raises no
 * interrupt, and its memory reads as zeros.
 */
#pragma once

#include "common/util.h"

/* What register `index` holds at `seconds` since 1970. */
uint8_t rtc_register(uint8_t index, int64_t seconds);
