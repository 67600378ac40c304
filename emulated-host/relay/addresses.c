#include "emulated-host/relay/addresses.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <string.h>

#include "common/net_address.h"
#include "common/scope.h"

int relay_addresses_watch(struct error *err)
{
	struct sockaddr_nl groups = { .nl_family = AF_NETLINK,
				      .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR };
	scoped_fd int sock =
		socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (sock < 0 || bind(sock, (struct sockaddr *)&groups, sizeof(groups)) < 0) {
		fail_errno(err, "cannot watch this machine's addresses");
		return -1;
	}
	return take_fd(&sock);
}

bool relay_addresses_list(int watch_fd, struct buf *lines, struct error *err)
{
	struct ifaddrs *all;

	/*
	 * The list is read whole, so it does not matter what the notices say, or if some were lost.
	 */
	while (recv(watch_fd, NULL, 0, 0) >= 0 || errno == ENOBUFS)
		continue;
	if (getifaddrs(&all) < 0)
		return fail_errno(err, "cannot list this machine's addresses");
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		struct net_address address;

		if (!each->ifa_addr || !net_address_from_socket(each->ifa_addr, &address))
			continue;

		scoped_heap char *line = xasprintf("%s\n", net_address_text(&address, 0).text);

		buf_add(lines, line, strlen(line));
	}
	freeifaddrs(all);
	return true;
}
