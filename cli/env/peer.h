/* Who is at the other end of a TCP connection within this host. */
#pragma once

#include "common/error.h"

/* As tcp_listen_on_loopback(), but fails too if the kernel will not say whose a socket is. */
int peer_listen(uint16_t *port, struct error *err);

/* Whether a process of this user holds the other end of `sock`, which is IPv4. If in doubt, not. */
bool peer_is_this_user(int sock);
