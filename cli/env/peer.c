#include "cli/env/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "common/scope.h"
#include "common/tcp.h"

/* sock_diag(7): asks about the socket that has `from` as its own address and `to` as its peer's. */
static bool look_up(const struct sockaddr_in *from, const struct sockaddr_in *to,
		    struct inet_diag_msg *found)
{
	scoped_fd int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	struct {
		struct nlmsghdr head;
		struct inet_diag_req_v2 body;
	} question = {
		{ sizeof(question), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
		{ AF_INET, IPPROTO_TCP,
		  .id = { from->sin_port,
			  to->sin_port,
			  { from->sin_addr.s_addr },
			  { to->sin_addr.s_addr },
			  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
	};
	struct {
		struct nlmsghdr head;
		struct inet_diag_msg body;
	} answer;

	if (send(kernel, &question, sizeof(question), 0) < 0 ||
	    recv(kernel, &answer, sizeof(answer), 0) != sizeof(answer) ||
	    answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	*found = answer.body;
	return true;
}

int peer_listen(uint16_t *port, struct error *err)
{
	scoped_fd int listener = tcp_listen_on_loopback(port, err);
	struct sockaddr_in ours = { AF_INET, htons(*port), { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct inet_diag_msg found;

	if (listener < 0 || look_up(&ours, &(struct sockaddr_in){ 0 }, &found))
		return take_fd(&listener);
	fail(err, "cannot keep other users off a loopback port without netlink and the kernel's "
		  "tcp_diag module; allow those, or give the daemon a --listen address");
	return -1;
}

/*
 * A socket that has been closed has no inode, and passes for root's. Once it is gone altogether, a
 * listener on its port would be found in its place.
 */
bool peer_is_this_user(int sock)
{
	struct sockaddr_in ours = { 0 }, theirs = { 0 };
	struct inet_diag_msg peer;

	return getsockname(sock, &ours, &(socklen_t){ sizeof(ours) }) == 0 &&
	       getpeername(sock, &theirs, &(socklen_t){ sizeof(theirs) }) == 0 &&
	       look_up(&theirs, &ours, &peer) && peer.idiag_inode != 0 &&
	       peer.id.idiag_dport == ours.sin_port && peer.idiag_uid == geteuid();
}
