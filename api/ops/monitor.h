/*
 * Follows the core for those who watch it. It keeps a card for each run and sandbox, and has a
 * thread that samples their use and the history. The core knows nothing of it. Any thread may call.
 */
#pragma once

#include "api/core/core.h"
#include "api/ops/traffic.h"
#include "api/ops/windows.h"

struct monitor {
	struct core *core;
	struct windows *windows;
	struct traffic *traffic;
	bool logs_requests;
	int64_t started_wall_ms;

	/* Its own. */
	_Atomic int64_t watched_until;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t stop;
	bool is_stopping;
};

struct monitor *monitor_start(struct core *core, bool logs_requests, struct error *err);

/* Nobody may be using it. */
void monitor_stop(struct monitor *monitor);

/* Somebody is looking at what VMs use, so for a while it is sampled more often. */
void monitor_note_watcher(struct monitor *monitor);
