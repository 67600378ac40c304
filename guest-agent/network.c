#include "guest-agent/network.h"

#include <fcntl.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/rtnetlink.h>

#include "common/guest_net.h"
#include "common/io.h"
#include "common/scope.h"
#include "guest-agent/small_file.h"

#define NIC "eth0"
#define NIC_INDEX 2 /* lo is the first, and there is no third */

/* The kernel can put off the loss of a link for one second. */
#define LINK_TIMEOUT SECONDS(2)

static const char *const switches[] = {
	/* Else each new link would be greeted with solicitations, and timers to repeat them. */
	"/proc/sys/net/ipv6/conf/" NIC "/disable_ipv6",
	/* So connect() fails at once with ENETUNREACH, where it would wait for minutes. */
	"/proc/sys/net/ipv4/conf/" NIC "/ignore_routes_with_linkdown",
};

static struct sockaddr ipv4(uint32_t address)
{
	union {
		struct sockaddr_in in;
		struct sockaddr any;
	} both = { .in = { .sin_family = AF_INET, .sin_addr = { htonl(address) } } };

	return both.any;
}

static bool configure_interfaces(bool has_nic, struct error *err)
{
	scoped_fd int sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	struct ifreq nic = { .ifr_name = NIC, .ifr_flags = IFF_UP };
	struct ifreq address = { .ifr_name = NIC, .ifr_addr = ipv4(GUEST_NET_ADDRESS) };
	struct ifreq mask = { .ifr_name = NIC,
			      .ifr_netmask = ipv4(UINT32_MAX << (32 - GUEST_NET_PREFIX_BITS)) };
	struct rtentry route = {
		.rt_dst = ipv4(INADDR_ANY),
		.rt_gateway = ipv4(GUEST_NET_GATEWAY),
		.rt_flags = RTF_UP | RTF_GATEWAY,
	};
	struct arpreq neighbour = {
		.arp_pa = ipv4(GUEST_NET_GATEWAY),
		.arp_ha = { ARPHRD_ETHER, { GUEST_NET_GATEWAY_MAC } },
		.arp_flags = ATF_COM | ATF_PERM,
		.arp_dev = NIC,
	};
	const struct {
		unsigned long request;
		void *argument;
		const char *purpose;
	} steps[] = {
		{ SIOCSIFFLAGS, &loopback, "bring lo up" },
		{ SIOCSIFADDR, &address, "give " NIC " its address" },
		{ SIOCSIFNETMASK, &mask, "give " NIC " its mask" },
		{ SIOCSIFFLAGS, &nic, "bring " NIC " up" },
		{ SIOCADDRT, &route, "add the default route" },
		{ SIOCSARP, &neighbour, "make the gateway a neighbour" },
	};

	for (size_t i = 0; i < (has_nic ? ARRAY_LEN(steps) : 1); i++)
		if (ioctl(sock, steps[i].request, steps[i].argument) < 0)
			return fail_errno(err, "cannot %s", steps[i].purpose);
	return true;
}

bool network_start(struct error *err)
{
	bool has_nic = if_nametoindex(NIC) != 0;

	for (size_t i = 0; has_nic && i < ARRAY_LEN(switches); i++)
		if (!io_write_setting(AT_FDCWD, switches[i], "1", err))
			return false;
	small_file_replace("/etc/resolv.conf", "nameserver " GUEST_NET_RESOLVER_TEXT "\n");
	return configure_interfaces(has_nic, err);
}

/* The start of a question about a link, or of news of one. The kernel drops what does not fit. */
struct link_message {
	struct nlmsghdr header;
	struct ifinfomsg link;
};

/*
 * To answer, the kernel first acts on a change of carrier that it has put off. It changes
 * IFF_RUNNING and the routes under one lock, which the answer takes too; SIOCGIFFLAGS does neither.
 */
static bool ask_about_link(int sock)
{
	struct link_message question = {
		{ sizeof(question), RTM_GETLINK, NLM_F_REQUEST, 0, 0 },
		{ .ifi_index = NIC_INDEX },
	};

	return send(sock, &question, sizeof(question), 0) > 0;
}

static bool is_worth_waiting(const struct link_message *news, bool is_up)
{
	unsigned flags = news->link.ifi_flags;

	if (news->header.nlmsg_type == NLMSG_ERROR)
		return false;
	return news->link.ifi_index != NIC_INDEX ||
	       ((flags & IFF_UP) && (bool)(flags & IFF_RUNNING) != is_up);
}

void network_await_link(bool is_up)
{
	scoped_fd int sock =
		socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct sockaddr_nl links = { .nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK };
	struct wait wait = WAIT_FOR(LINK_TIMEOUT);
	struct link_message news;
	struct error ignored;

	if (bind(sock, (struct sockaddr *)&links, sizeof(links)) < 0 || !ask_about_link(sock))
		return;
	while (io_read(sock, &news, sizeof(news), wait, &ignored) && is_worth_waiting(&news, is_up))
		continue;
}
