/* The state of a script for one device, and what all of its steps build on. */
#pragma once

#include "tests/fuzz/fuzz.h"
#include "tests/unit/driver.h"

#define DISK_BLOCKS 140 /* more than one request may ask for */
#define SOCKETS 4
#define HEADERS_BYTES KiB(16)

enum model {
	VSOCK,
	SCRATCH_DISK,
	READ_ONLY_DISK,
	BALLOON,
	NIC,
	DIALING_VSOCK,
	DRIVE,
	FULL_BALLOON,
	TAP,
	ENTROPY,
	MODELS
};

struct script {
	struct choices *choices;
	enum model model;
	struct driver *driver;
	uint64_t header_count;
	int socket[SOCKETS];
	int peer; /* of a TAP, or of a vsock's line */
	uint32_t host_port[SOCKETS], calls;
};

typedef void step_fn(struct script *script);

unsigned choose_queue(struct script *script);
struct buffer place_header(struct script *script, const void *header, size_t len);
struct buffer choose_data(struct script *script, uint64_t len, bool writable);

/* Descriptors are used in a circle, whether or not the device has given them back. */
void offer(struct script *script, unsigned queue, const struct buffer *buffers, size_t count);

step_fn offer_any_chain, turn_loop;
