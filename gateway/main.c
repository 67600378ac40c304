/* mayfly-gateway: the only way out of one guest's network. See gateway_protocol.h. */
#include <signal.h>
#include <sys/prctl.h>

#include "common/gateway_protocol.h"
#include "common/log.h"
#include "gateway/confine.h"
#include "gateway/control.h"
#include "gateway/lookup.h"
#include "gateway/name_server.h"
#include "gateway/policy/stand_in.h"
#include "gateway/routes.h"
#include "gateway/stack.h"
#include "gateway/tcp_flow.h"
#include "gateway/wire.h"

#define EXIT_CANNOT_RUN 125

static bool probe(struct error *err)
{
	struct stack stack;
	scoped_heap struct host_addresses *host = routes_open(err);

	return host && stack_make(&stack, err) && confine(err);
}

static bool learn_site(struct gateway *gateway, const json_t *request, struct error *err)
{
	struct proxy *proxy = &gateway->site.proxy;

	if (!site_parse(request, &gateway->site, err))
		return false;
	gateway->lookups = lookups_open(gateway, err);
	if (!gateway->lookups)
		return false;
	return !proxy->host || proxy->addresses.count > 0 ||
	       lookups_find_now(gateway->lookups, proxy->host, &proxy->addresses, err) ||
	       fail_context(err, "the proxy");
}

/* Nothing that a guest has sent is read before this returns. */
static bool set_up(struct gateway *gateway, struct error *err)
{
	struct stack stack;

	if (!(gateway->loop = loop_new(err)) || !(gateway->host = routes_open(err)))
		return false;

	scoped_json *request = control_take_first(gateway->control, err);

	if (!request || !stack_make(&stack, err) || !learn_site(gateway, request, err) ||
	    !confine(err))
		return false;
	gateway->wire = wire_start(gateway, GATEWAY_WIRE_FD, stack.tun, err);
	return gateway->wire && tcp_flows_listen(gateway, stack.listener, err);
}

/* The stack has acknowledged bytes that the world has not had yet, and the guest relied on that. */
static void drain(struct gateway *gateway)
{
	for (int64_t deadline = now_ms() + GATEWAY_DRAIN_MS; now_ms() < deadline;) {
		int64_t next = timers_ring(&gateway->timers), poll_at = now_ms() + DRAIN_POLL_MS;

		if (!wire_is_spent(gateway->wire) || flows_hold_bytes(gateway->flows))
			loop_turn(gateway->loop, MIN(next, poll_at));
		else if (!loop_turn(gateway->loop, SOON))
			return;
	}
}

static bool serve(struct gateway *gateway, struct error *err)
{
	gateway->control = control_new(gateway, GATEWAY_CONTROL_FD);
	gateway->flows = flows_new();
	gateway->stand_ins = stand_ins_new();
	gateway->name_server = name_server_new(gateway);

	bool is_set_up = set_up(gateway, err);

	control_answer(gateway->control, is_set_up ? NULL : err);
	if (!is_set_up || !control_start(gateway->control, err))
		return false;
	for (int64_t next = SOON; !gateway->is_over; next = timers_ring(&gateway->timers))
		loop_turn(gateway->loop, next);
	if (wire_has_ended(gateway->wire))
		drain(gateway);
	return true;
}

static _Noreturn void exit_with(bool has_succeeded, const struct error *err)
{
	if (!has_succeeded)
		log_line("%s", err->message);
	exit(has_succeeded ? 0 : EXIT_CANNOT_RUN);
}

int main(int argc, char **argv)
{
	struct error err = { .message = "mayflyd starts this program; its one option is --probe" };

	prctl(PR_SET_NAME, GATEWAY_PROGRAM); /* or `ps` shows the descriptor that it was run by */
	signal(SIGPIPE, SIG_IGN);
	if (argc > 1)
		exit_with(argc == 2 && streq(argv[1], "--probe") && probe(&err), &err);

	struct gateway gateway = { 0 };

	exit_with(serve(&gateway, &err), &err);
}
