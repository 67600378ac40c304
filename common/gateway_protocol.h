/*
 * How the daemon drives a mayfly-gateway, of which each VM that uses its network has one.
 *
 * It inherits a control socket, which carries frames (frame.h), and its end of the wire
 * (guest_net.h). It exits when either closes; but if the wire has, it first has GATEWAY_DRAIN_MS to
 * deliver what the guest had sent. `mayfly-gateway --probe` only tries whether this host can run
 * one, and otherwise says why on its standard error and exits with 125.
 *
 * The daemon sends FRAME_REQUEST, first and whenever the rules change. The gateway reads the wire
 * only after the first, and answers each with FRAME_DONE once it is in force, with "error" if it is
 * not. Connections that new rules forbid are reset.
 *
 *	"sandbox"	"internet", and arrays of rules (net_rule.h) "allow" and "deny"
 *	"operator"	arrays of rules: "deny"; "open", the only way to a special address; and
 *			"allow", which caps the sandbox's if it is there
 *	"own"		rules for more addresses that count as the host's
 *	"loopback"	an address that stands for the host's 127.0.0.1, on the emulated host
 *	"loopback_aliases"  rules for addresses that lead to the loopback, and count as it
 *	"resolvers"	ADDRESS[:PORT] strings; without any, the host's own
 *	"proxy"		{"host", "port", "authorization", "direct", "resolves"}: an HTTP proxy
 *			for all but the rules in "direct"; with "resolves", also for names that
 *			we cannot find
 *	"connections"	at once
 *	"bytes_per_s"	each way
 *
 * A limit that is absent or 0 is none. The keys from "loopback" to "proxy" count only in the first
 * request, and if that fails the gateway exits. "authorization" is the header's whole value.
 *
 * The gateway sends a FRAME_ITEM for a refusal, before the guest learns of it:
 *
 *	"to"		such as "b.example:443", "10.0.0.1:80", or only a name for a lookup
 *	"rule"		why, such as "not allowed", "deny 1.2.3.0/24" or "private address 10.0.0.1"
 */
#pragma once

#include "common/clock.h"

#define GATEWAY_PROGRAM "mayfly-gateway"
#define GATEWAY_CONTROL_FD 3
#define GATEWAY_WIRE_FD 4

#define GATEWAY_DRAIN_MS SECONDS(5)
