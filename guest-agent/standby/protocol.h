/*
 * How the agent talks to a standby: an interpreter that was started before its task was known.
 *
 * It is the image's own program, with a library from this folder preloaded. It starts as root, with
 * its task's output pipes, and with a SOCK_SEQPACKET socket for its input.
 *
 *	standby: a uint64_t, the address of its farewell
 *	standby: one byte, once it is ready
 *	agent:   struct standby_order, with the task's input attached unless that is /dev/null
 *	standby: one byte, if it has become the task. Else it exits, having touched nothing.
 */
#pragma once

#include "common/util.h"

#define STANDBY_ORDER_BYTES_MAX KiB(160) /* the longest argument, and room to spare */

/*
 * The kernel tells of an exit only once it has taken the process apart. So one that has nothing
 * left to do puts STANDBY_FAREWELL plus its exit code at that address, and stops itself instead.
 */
#define STANDBY_FAREWELL UINT64_C(0x6d6179666c790000)

struct standby_order {
	uint32_t argc, envc;
	uint32_t own_envc; /* so many variables, at the end, are new to the standby */
	char strings[];	   /* the arguments and then the variables, each with its NUL */
};
