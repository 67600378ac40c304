/* What network.c, which knows all uplinks, and uplink.c, which works one, share. */
#pragma once

#include <sys/queue.h>

#include "api/network/gateway.h"
#include "api/network/policy.h"

struct network {
	struct policy policy;
	struct db *db;
	struct lookout *lookout;
	struct lookout
		*scribe; /* writes the audit log, so that a slow database holds up no guest */
	int outer_watch; /* -1 unless the host is emulated */
	int gateway_program;
	atomic_bool can_run_gateways;

	pthread_mutex_t lock; /* for the rest; nothing is done under it but to walk the list */
	LIST_HEAD(, uplink) uplinks;
	uint64_t last_token;
};

struct uplink {
	LIST_ENTRY(uplink) entry;
	struct network *network;
	const struct tenant *tenant;
	char *id;
	uint64_t token;
	atomic_uint holders; /* its owner, and whoever has just found it in the list */

	pthread_mutex_t audit_lock; /* held while it writes there; comes before `lock` */

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t attended;
	const struct machine *machine; /* only to be compared */
	int wire;		       /* the gateway's end; -1 while the link is down */
	json_t *rules;
	struct gateway *gateway;    /* NULL until the guest sends something */
	int64_t failed_at, rest_ms; /* of the last gateway that failed */
	struct refusals refusals;
};

/* Does what the lookout has raised the alarm for. If nothing, that does no harm. */
void uplink_attend(struct uplink *uplink);

/* Gives its gateway, if it has one, its orders afresh. Does not wait. */
void uplink_remind(struct uplink *uplink);

/* Returns once the audit log has every refusal that has been heard of. */
void uplink_audit(struct uplink *uplink);

json_t *uplink_report(struct uplink *uplink);
