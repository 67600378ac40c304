/* What the warden sends in place of a listening socket. The answer is an int: an errno, or 0. */
#pragma once

struct order {
	char thread[16]; /* whose filter: "device", "vcpu" or "none" */
	char attempt[32];
};
