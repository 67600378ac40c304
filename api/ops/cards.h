/*
 * The monitor's note on each run and sandbox: its gauge, and its entries in the lists, which are
 * made again only when it has changed. The table's lock guards them, so any thread may call.
 */
#pragma once

#include "api/ops/gauge.h"
#include "api/ops/monitor.h"

enum { HOSTS, TENANTS, WINDOWS };

struct card {
	struct window *window[WINDOWS];
	struct debut debut[WINDOWS];
	struct vm_brief vm;
	struct gauge gauge;

	/* Each is empty until somebody wants it. */
	struct buf as_vm;
	struct buf as_sandbox; /* up to its age */
	bool is_bulky;	       /* so the latter is not kept */
};

/* Makes the monitor the table's observer. */
void cards_deal(struct monitor *monitor);

/* Samples those that are due. True if some VMM's answer is to be fetched soon. */
bool cards_sample(struct monitor *monitor, bool is_watched);

/* Adds the console as it was last sampled, and has it sampled again. */
bool cards_console(struct monitor *monitor, const struct tenant *scope, const char *id,
		   struct buf *out, struct error *err);
