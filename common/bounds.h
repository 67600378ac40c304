/* Every limit and default that a user can meet. docs/limits.md lists the same. */
#pragma once

#include "common/clock.h"
#include "common/util.h"

/* The size of a VM. */
#define VCPUS_DEFAULT 1
#define VCPUS_MAX 32
#define MEMORY_MIB_MIN 64
#define MEMORY_MIB_DEFAULT 512
#define MEMORY_MIB_MAX 262144
#define DISK_MIB_MIN 64
#define DISK_MIB_DEFAULT 2048
#define DISK_MIB_MAX 262144

/* How fast a VM may use the host, by the second. */
#define DISK_MIB_RATE_DEFAULT 1024
#define DISK_REQUEST_RATE_DEFAULT 50000
#define DISK_REQUEST_RATE_MAX 100000000
#define CONSOLE_BYTE_RATE KiB(1)
#define CONSOLE_BURST_BYTES KiB(32)

/* The VMMs' uids. The default lies above the ranges that systemd and useradd hand out. */
#define JAIL_FIRST_UID_DEFAULT 1900000000
#define JAIL_UID_COUNT_DEFAULT 65536

/* A run's time. */
#define RUN_TIMEOUT_DEFAULT MINUTES(5)
#define RUN_TIMEOUT_MAX DAYS(1)
#define RUN_GRACE SECONDS(3)	     /* past the timeout, for the guest to report it */
#define TRANSFER_TIMEOUT MINUTES(30) /* for all files in; for those out, at most */
#define SILENCE_TIMEOUT SECONDS(60)  /* for a client or a guest that owes the next bytes */

/* A request. */
#define REQUEST_BYTES_MAX MiB(32)
#define JSON_DEPTH_MAX 16
#define JSON_VALUES_MAX 200000
#define CODE_BYTES_MAX MiB(8)
#define ARG_BYTES_MAX (KiB(128) - 1) /* Linux's own, for one argument or variable */
#define COMMAND_BYTES_MAX MiB(1)     /* arguments and environment together */

/* Files, in either direction. */
#define PATH_BYTES_MAX 4000
#define NAME_BYTES_MAX 255
#define FILES_MAX 1000000

/* A reply. */
#define WHOLE_OUTPUT_MAX MiB(16)
#define CONSOLE_TAIL_BYTES KiB(4)

/* The server. */
#define CONNECTIONS_MAX 1024 /* on each listener */

/* Monitoring. A window is on one tenant, or on the whole host. */
#define RECENT_RUNS_MAX 100 /* in each window, as are the next three */
#define EVENTS_KEPT 1024
#define HISTORY_SAMPLES_MAX 180
#define PAUSED_LISTED_MAX 1000
#define RUN_LISTED_AFTER_MS 500
#define HISTORY_INTERVAL SECONDS(10)
#define WINDOW_KEPT DAYS(1) /* of a tenant that has no VM and does not look */
#define LABELS_SHOWN_BYTES_MAX KiB(1)
#define HOST_STREAMS_MAX 64 /* of events */
#define TENANT_STREAMS_MAX 8
#define ALL_TENANTS_STREAMS_MAX 256
#define TENANTS_IN_METRICS_MAX 200

/* Tenants. */
#define TENANTS_MAX 100000
#define KEYS_MAX 100000
#define KEY_LABEL_BYTES_MAX 200
#define SESSIONS_PER_KEY_MAX 64 /* tickets too */
#define SESSION_LIFETIME MINUTES(12 * 60)
#define TICKET_LIFETIME MINUTES(5)
#define TENANT_HELD_BYTES_MAX MiB(256) /* of requests and replies in the daemon's memory */
#define IDEMPOTENCY_KEY_BYTES_MAX 255
#define AUDIT_PAGE_DEFAULT 100
#define AUDIT_PAGE_MAX 1000
#define RESULTS_KEPT_DEFAULT DAYS(1)
#define BOOKS_KEPT DAYS(400)

/* Workspaces. */
#define WORKSPACES_MAX 10000 /* of one tenant */
#define GIVEN_NAME_MAX 63    /* of a workspace or a snapshot */
#define WORKSPACE_ENTRIES_MAX 4000000
#define VERSIONS_MAX 100000 /* of one workspace */
#define VERSIONS_KEPT_DEFAULT DAYS(7)
#define CONFLICTS_LISTED 100
#define CONFLICTS_BYTES_MAX KiB(16) /* of JSON, so that a result fits in a frame */
#define LIST_PAGE_MAX 1000

/* Sandboxes. */
#define LABELS_MAX 64
#define LABELS_BYTES_MAX KiB(16)
#define FORKS_MAX 100	     /* at once */
#define SANDBOX_SIZES_MAX 16 /* of one tenant, as is the next */
#define SANDBOX_RECORDS_BYTES_MAX MiB(256)

/* Networks. */
#define NET_RULES_MAX 1000 /* in one list */
#define NET_CONNECTIONS_DEFAULT 256
#define NET_CONNECTIONS_MAX 16384
#define NET_MIB_RATE_DEFAULT 128
#define NET_MIB_RATE_MAX 65536
#define NET_RESOLVERS_MAX 3
#define NET_POLICY_BYTES_MAX MiB(1)
#define CA_CERTIFICATES_BYTES_MAX MiB(1)
#define GATEWAY_REST_MIN_MS 100 /* after a failure; it doubles with each */
#define GATEWAY_REST_MAX_MS SECONDS(10)
#define REFUSALS_AUDITED 100 /* distinct ones, of one VM */
#define REFUSALS_LISTED 20
#define REFUSALS_BYTES_MAX KiB(16)

/* Templates. */
#define PACKAGES_MAX 200 /* in one request */
#define PACKAGE_BYTES_MAX 200
#define PACKAGE_SETS_KEPT 32 /* of one tenant */
#define INSTALL_TIMEOUT MINUTES(30)
#define BUILD_TIMEOUT_DEFAULT MINUTES(60)
#define IMPORT_GROWTH 6 /* times an archive's size: room for it and for what it unpacks to */
#define DOCKERFILE_BYTES_MAX MiB(1) /* also of a .dockerignore */
#define DOCKERFILE_INSTRUCTIONS_MAX 1000
#define DOCKERFILE_NESTING_MAX 16 /* of quotes and ${} */
