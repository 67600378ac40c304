/* What libFuzzer calls, and a way to read its input as a series of choices. */
#pragma once

#include <string.h>

#include "tests/unit/support.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

struct choices {
	const uint8_t *data;
	size_t len;
};

/* Takes `len` bytes; zeros once the input is used up. */
static inline void choose_bytes(struct choices *choices, void *bytes, size_t len)
{
	size_t present = MIN(len, choices->len);

	memset(bytes, 0, len);
	memcpy(bytes, choices->data, present);
	choices->data += present;
	choices->len -= present;
}

#define choose(choices, type) \
	({ \
		type chosen; \
		choose_bytes(choices, &chosen, sizeof(chosen)); \
		chosen; \
	})

/* `bound` is at most 256. */
static inline unsigned choose_below(struct choices *choices, size_t bound)
{
	return (unsigned)(choose(choices, uint8_t) % bound);
}

/* Mostly `usual`, so that a run gets past the check that any other value meets. */
static inline uint64_t choose_mostly(struct choices *choices, uint64_t usual)
{
	switch (choose_below(choices, 64)) {
	case 62:
		return usual + (uint64_t)choose(choices, int8_t);
	case 63:
		return choose(choices, uint64_t);
	default:
		return usual;
	}
}
