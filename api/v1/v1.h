/* Mayfly's own API (docs/api.md, api/openapi.yaml). It translates, and holds no state. */
#pragma once

#include "api/core/core.h"
#include "api/http/router.h"
#include "common/bucket.h"

/* The context of every route. */
struct v1 {
	struct core *core;
	struct monitor *monitor;
	const char *url; /* for remote clients, or NULL */
	int shutdown_fd; /* an eventfd, signalled once the core has been closed */

	/* For E2B's signed URLs. It is used within sandboxes_visit(), whose lock guards it. */
	struct bucket signature_tries;
};

/* A table for each subject, up to a NULL. */
extern const struct route *const v1_routes[];
