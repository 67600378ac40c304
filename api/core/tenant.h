/*
 * One tenant: its quotas, and how much of each it is using. It stays in memory as long as the
 * daemon, even once deleted, so a pointer to it needs no counting. Any thread may call.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "api/core/quota.h"
#include "api/store/cipher.h"
#include "common/vmm_protocol.h"

#define TENANT_NAME_MAX 63

/*
 * What a request has shown. Each has the quotas on requests to itself, so none shuts another out.
 */
enum lane { LANE_KEY, LANE_TOKEN, LANE_PUBLIC, LANE_COUNT };

struct tenant {
	char name[TENANT_NAME_MAX + 1];
	int64_t created_wall_ms;
	struct cipher_key key;
	atomic_bool deleted;
	_Atomic uint32_t quota[QUOTA_COUNT];

	_Atomic uint64_t at_once[QUOTAS_AT_ONCE]; /* kept by admission */
	_Atomic uint64_t stored_bytes;
	_Atomic int64_t cpu_ms_this_month;
	_Atomic uint64_t held_bytes; /* of the daemon's memory */

	/* Admission's own, under its lock. */
	struct {
		uint64_t queued, last_turn, last_seen, held_mib;
		int64_t saving_since;
	} line;

	pthread_mutex_t requests_lock;
	uint32_t requests; /* in all lanes */
	struct lane_use {
		uint32_t requests;
		int64_t paid_until_us;
	} lanes[LANE_COUNT];
};

struct quotas tenant_quotas(const struct tenant *tenant);

/* How much of `quota`, one of the first QUOTAS_AT_ONCE, a VM takes. */
uint64_t quota_taken_by(enum quota quota, const struct vm_size *size);

/* Counts a request against the rate and the number in progress, or fails with ERROR_BUSY. */
bool tenant_begin_request(struct tenant *tenant, enum lane lane, struct error *err);
void tenant_end_request(struct tenant *tenant, enum lane lane);

/* ERROR_QUOTA if waiting would not help. A timeout of 0 becomes the tenant's default. */
bool tenant_may_run(const struct tenant *tenant, const struct vm_size *size, int64_t *timeout_ms,
		    struct error *err);

bool tenant_has_cpu_left(const struct tenant *tenant);

/* ERROR_QUOTA if that much, or next to nothing more, cannot be stored. */
bool tenant_could_store(const struct tenant *tenant, uint64_t bytes, struct error *err);
bool tenant_has_room(const struct tenant *tenant, struct error *err);

/* ERROR_QUOTA unless `bytes` more fit. Then they count, until taken off `stored_bytes`. */
bool tenant_store(struct tenant *tenant, uint64_t bytes, struct error *err);
bool tenant_store_with_overdraft(struct tenant *tenant, uint64_t bytes, uint64_t overdraft,
				 struct error *err);
