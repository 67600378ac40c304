/*
 * An uplink is down (no wire), idle (a wire, which the lookout watches) or served (a gateway has
 * the wire, and the lookout watches the gateway). A gateway that fails leaves it idle, so after a
 * rest the next frame starts another. We keep the gateway's end of the wire, so the guest's link
 * stays up.
 *
 * Its lock is held for no wait on a VMM, a gateway or the database.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "api/core/books.h"
#include "api/network/network_private.h"
#include "common/guest_net.h"
#include "common/log.h"

#define WIRE_FRAMES 8	  /* in each direction, as far as the host's wmem_max allows */
#define TURN_BYTES KiB(2) /* of one gateway's, before the others have a turn */
#define OBEY_TIMEOUT SECONDS(5)
#define FAILURE_MEMORY MINUTES(1)

static short wire_events(const struct uplink *uplink)
{
	struct pollfd wire = { uplink->wire, POLLIN | POLLRDHUP, 0 };

	poll(&wire, 1, 0);
	return wire.revents;
}

static bool vmm_has_left(const struct uplink *uplink)
{
	return wire_events(uplink) & (POLLRDHUP | POLLHUP | POLLERR);
}

/* POLLIN would not tell, since a wire that has ended has that too. */
static bool has_frames(const struct uplink *uplink)
{
	int bytes = 0;

	ioctl(uplink->wire, FIONREAD, &bytes);
	return bytes > 0;
}

static void end_gateway(struct uplink *uplink)
{
	if (uplink->gateway)
		gateway_free(take(uplink->gateway));
	pthread_cond_broadcast(&uplink->attended);
}

/* With shutdown(), it does not matter who else still has a copy of the wire. */
static void take_down(struct uplink *uplink)
{
	end_gateway(uplink);
	if (uplink->wire < 0)
		return;
	lookout_forget(uplink->network->lookout, uplink->wire);
	shutdown(uplink->wire, SHUT_RDWR);
	close_fd(&uplink->wire);
	json_decref(take(uplink->rules));
}

static bool await_first_frame(struct uplink *uplink, struct error *err)
{
	return lookout_watch(uplink->network->lookout, uplink->wire, EPOLLIN, uplink->token, err);
}

static void tell_scribe(struct uplink *uplink)
{
	if (refusals_have_news(&uplink->refusals))
		lookout_remind(uplink->network->scribe, now_ms(), uplink->token);
}

/* The reason may describe the host, so the tenant is not given it. */
static void note_failure(struct uplink *uplink, const char *why)
{
	log_line("the gateway of %s failed: %s", uplink->id, why);
	refusals_add(&uplink->refusals, "*", "the gateway failed; the daemon's log says why");
	tell_scribe(uplink);
}

static int64_t rest_ends_at(const struct uplink *uplink)
{
	return uplink->failed_at + uplink->rest_ms;
}

static void recover(struct uplink *uplink, const char *why)
{
	int64_t now = now_ms();
	int64_t longer = now - uplink->failed_at < FAILURE_MEMORY ? 2 * uplink->rest_ms : 0;

	end_gateway(uplink);
	if (vmm_has_left(uplink)) {
		take_down(uplink);
		return;
	}
	note_failure(uplink, why);
	uplink->failed_at = now;
	uplink->rest_ms = MAX(longer, GATEWAY_REST_MIN_MS);
	uplink->rest_ms = MIN(uplink->rest_ms, GATEWAY_REST_MAX_MS);
	lookout_remind(uplink->network->lookout, rest_ends_at(uplink), uplink->token);
}

static void attend_gateway(struct uplink *uplink, size_t bytes_max)
{
	struct error err;

	if (!uplink->gateway)
		return;
	if (!gateway_attend(uplink->gateway, bytes_max, &uplink->refusals, &err))
		recover(uplink, err.message);
	tell_scribe(uplink);
	pthread_cond_broadcast(&uplink->attended);
}

static void give_orders(struct uplink *uplink)
{
	gateway_order(uplink->gateway,
		      policy_orders(&uplink->network->policy, json_deep_copy(uplink->rules)));
	attend_gateway(uplink, TURN_BYTES);
}

static void start_gateway(struct uplink *uplink)
{
	struct error err;

	uplink->gateway = gateway_start(uplink->network->gateway_program, uplink->network->lookout,
					uplink->token, uplink->wire, &err);
	if (uplink->gateway)
		give_orders(uplink);
	else
		recover(uplink, err.message);
}

static bool is_resting(const struct uplink *uplink)
{
	return now_ms() < rest_ends_at(uplink);
}

/* A guest's last frames may also be its first, as with a lone datagram. */
static void wind_up(struct uplink *uplink)
{
	if (!uplink->gateway && !is_resting(uplink) && has_frames(uplink))
		start_gateway(uplink);
	if (uplink->gateway) {
		shutdown(uplink->wire, SHUT_RDWR);
		gateway_dismiss(take(uplink->gateway));
	}
	take_down(uplink);
}

static void attend_wire(struct uplink *uplink)
{
	struct error err;

	if (vmm_has_left(uplink))
		wind_up(uplink);
	else if (wire_events(uplink))
		start_gateway(uplink);
	else if (!await_first_frame(uplink, &err))
		recover(uplink, err.message);
}

void uplink_attend(struct uplink *uplink)
{
	scoped_lock(&uplink->lock);

	if (uplink->gateway)
		attend_gateway(uplink, TURN_BYTES);
	else if (uplink->wire >= 0 && !is_resting(uplink))
		attend_wire(uplink);
}

void uplink_remind(struct uplink *uplink)
{
	scoped_lock(&uplink->lock);

	if (uplink->gateway)
		give_orders(uplink);
}

json_t *uplink_report(struct uplink *uplink)
{
	scoped_lock(&uplink->lock);

	attend_gateway(uplink, SIZE_MAX);
	return refusals_report(&uplink->refusals);
}

static json_t *take_news(struct uplink *uplink)
{
	scoped_lock(&uplink->lock);

	return refusals_take_news(&uplink->refusals);
}

void uplink_audit(struct uplink *uplink)
{
	scoped_lock(&uplink->audit_lock);
	scoped_json *news = take_news(uplink);

	for (size_t i = 0; i < json_array_size(news); i++) {
		const json_t *detail = json_array_get(news, i);
		bool is_one = json_is_object(detail);

		books_audit_guest(uplink->network->db, uplink->tenant,
				  is_one ? "network.refused" : "network.refused_more", uplink->id,
				  is_one ? detail : NULL);
	}
}

void uplink_disconnect(struct uplink *uplink)
{
	scoped_lock(&uplink->lock);

	attend_gateway(uplink, SIZE_MAX);
	wind_up(uplink);
}

static bool is_in_force(const struct uplink *uplink)
{
	return !uplink->gateway || gateway_has_obeyed(uplink->gateway);
}

/*
 * False unless the link is up. A gateway that clings to old rules is ended, with its connections.
 */
static bool change_rules(struct uplink *uplink, const struct machine *machine, const json_t *rules)
{
	scoped_lock(&uplink->lock);
	int64_t deadline = now_ms() + OBEY_TIMEOUT;

	if (uplink->wire < 0 || uplink->machine != machine || vmm_has_left(uplink))
		return false;
	lookout_end_grace(uplink->network->lookout, uplink->token);
	json_decref(uplink->rules);
	uplink->rules = json_deep_copy(rules);
	if (uplink->gateway)
		give_orders(uplink);
	while (!is_in_force(uplink) && now_ms() < deadline)
		cond_wait_until(&uplink->attended, &uplink->lock, deadline);

	/* It may be the lookout that is late. */
	if (!is_in_force(uplink))
		attend_gateway(uplink, SIZE_MAX);
	if (!is_in_force(uplink))
		recover(uplink, "it did not take new rules in time");
	return uplink->wire >= 0;
}

/* Returns the gateway's end. */
static int lay_wire(const struct machine *machine, struct error *err)
{
	int ends[2], room = WIRE_FRAMES * GUEST_NET_FRAME_MAX;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
		fail_errno(err, "cannot make the VM's wire");
		return -1;
	}

	scoped_fd int ours = ends[0];
	scoped_fd int theirs = ends[1];

	setsockopt(ours, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
	setsockopt(theirs, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
	return machine_link(machine, theirs, err) ? take_fd(&ours) : -1;
}

static bool bring_up(struct uplink *uplink, const struct machine *machine, const json_t *rules,
		     struct error *err)
{
	int wire = lay_wire(machine, err);

	if (wire < 0)
		return false;

	scoped_lock(&uplink->lock);

	uplink->machine = machine;
	uplink->wire = wire;
	uplink->rules = json_deep_copy(rules);
	uplink->rest_ms = 0;
	if (await_first_frame(uplink, err))
		return true;
	take_down(uplink);
	return false;
}

static void cut_off(struct uplink *uplink)
{
	scoped_lock(&uplink->lock);

	attend_gateway(uplink, SIZE_MAX);
	take_down(uplink);
	lookout_end_grace(uplink->network->lookout, uplink->token);
}

/* A sandbox may have its rules from before the operator turned the network off. */
bool uplink_connect(struct uplink *uplink, struct machine *machine, const json_t *rules,
		    struct error *err)
{
	if (!rules || !uplink->network->policy.enabled) {
		cut_off(uplink);
		return true;
	}
	if (change_rules(uplink, machine, rules))
		return true;
	uplink_disconnect(uplink);
	return bring_up(uplink, machine, rules, err);
}
