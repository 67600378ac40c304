/* Where the daemon is, by MAYFLY_HOME and MAYFLY_SOCKET, and whether one is there. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "common/error.h"

#define SITE_LOG "daemon.log"

/* Both paths are absolute. Neither need exist. The home of the system's daemon is not known. */
struct site {
	char home[PATH_MAX];
	char socket[PATH_MAX];
	bool is_private; /* the socket is the home's, so a command may start its daemon */
};

/* A file's time of change, by which sockets and builds are told apart. */
static inline int64_t mtime_ns(const struct stat *info)
{
	return info->st_mtim.tv_sec * INT64_C(1000000000) + info->st_mtim.tv_nsec;
}

/* The site to serve: the environment's, whether or not the system has a daemon. */
bool site_from_environment(struct site *site, struct error *err);

/* The site to talk to: the system's daemon, if there is one and the environment names no other. */
bool site_find(struct site *site, struct error *err);

bool site_is_system(const struct site *site);

/* Whether it is the system's, and its service is between two daemons. */
bool site_is_restarting(const struct site *site);

/* Whether it stands in for the system's daemon, which has stopped and left VMs running. */
bool site_hides_strays(const struct site *site);

/* Says why a connection to it has failed, which libcurl does not. Returns false. */
bool site_explain_absence(const struct site *site, struct error *err);

/* The path of `name` in the home, which the caller frees. */
char *site_path(const struct site *site, const char *name);

/* The same for its policy for networks, or NULL if it has none. */
char *site_network_policy(const struct site *site);

/* Whether something listens on the socket. */
bool site_listens(const struct site *site);

/* Whether a daemon holds the home's lock. It does before it listens, and after. */
bool site_is_locked(const struct site *site);

/* Whether a daemon has ever taken that lock. */
bool site_was_served(const struct site *site);

/* Tells a daemon from its successors, each of which makes the socket anew. 0 if there is none. */
int64_t site_generation(const struct site *site);

/* Whether the daemon of that generation has yet to exit. */
bool site_is_served_by(const struct site *site, int64_t generation);

/* Adds to a message about the daemon where to read more. Returns false. */
bool site_point_to_log(const struct site *site, struct error *err);
