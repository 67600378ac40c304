/*
 * How this host reaches the world. It is read from the daemon's first request, and never changes.
 */
#pragma once

#include "gateway/policy/policy.h"

struct proxy {
	char *host; /* NULL if there is no proxy */
	struct address_list addresses;
	uint16_t port;
	char *authorization; /* or NULL */
	struct rule_list direct;
	bool resolves; /* it is trusted with names whose addresses we cannot find */
};

struct site {
	struct net_address loopback;
	struct rule_list loopback_aliases;
	struct rule_list resolvers; /* each is one address */
	struct proxy proxy;
};

/* Leaves the proxy's addresses empty if its host is a name. */
bool site_parse(const json_t *request, struct site *site, struct error *err);

/* What `address` leads to. It is this that must be judged, wherever an address comes in. */
struct net_address site_unmask(const struct site *site, const struct net_address *address);

/* What to connect to in order to reach `address`. */
struct net_address site_translate(const struct site *site, const struct net_address *address);

bool site_uses_proxy(const struct site *site, const struct destination *to);

/*
 * Starts to connect a new socket of `type`, which does not block, to a translated address. Sets
 * errno on failure.
 */
int site_connect(const struct site *site, int type, const struct net_address *address,
		 uint16_t port);
