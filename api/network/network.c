#include <sys/epoll.h>

#include "api/network/network_private.h"
#include "api/network/outer.h"
#include "common/log.h"

#define OUTER_TOKEN 1 /* those of uplinks follow */

static void let_go(struct uplink *uplink)
{
	if (--uplink->holders > 0)
		return;
	refusals_release(&uplink->refusals);
	free(uplink->id);
	free(uplink);
}

/*
 * The one with `id` or, if that is NULL, the newest whose token is at most `token`. It stays in
 * memory until let_go().
 */
static struct uplink *hold(struct network *network, const char *id, uint64_t token)
{
	scoped_lock(&network->lock);
	struct uplink *uplink = LIST_FIRST(&network->uplinks);

	while (uplink && (id ? !streq(uplink->id, id) : uplink->token > token))
		uplink = LIST_NEXT(uplink, entry);
	if (uplink)
		uplink->holders++;
	return uplink;
}

static void remind_all(struct network *network)
{
	struct uplink *uplink;

	for (uint64_t token = UINT64_MAX; (uplink = hold(network, NULL, token)); let_go(uplink)) {
		uplink_remind(uplink);
		token = uplink->token - 1;
	}
}

static bool await_outer_change(struct network *network, struct error *err)
{
	return lookout_watch(network->lookout, network->outer_watch, EPOLLIN, OUTER_TOKEN, err);
}

static void attend_outer(struct network *network)
{
	struct error err;

	if (outer_has_changed(network->outer_watch))
		remind_all(network);
	if (!await_outer_change(network, &err))
		log_line("%s", err.message);
}

static void attend(void *network, uint64_t token)
{
	struct uplink *uplink = hold(network, NULL, token);

	if (token == OUTER_TOKEN)
		attend_outer(network);
	if (!uplink)
		return;
	uplink_attend(uplink);
	let_go(uplink);
}

static void audit(void *network, uint64_t token)
{
	struct uplink *uplink = hold(network, NULL, token);

	if (!uplink)
		return;
	uplink_audit(uplink);
	let_go(uplink);
}

/* Whoever has seen a refusal in a report finds it in the audit log. */
json_t *network_report(struct network *network, const char *id)
{
	struct uplink *uplink = hold(network, id, 0);

	if (!uplink)
		return NULL;

	json_t *report = uplink_report(uplink);

	uplink_audit(uplink);
	let_go(uplink);
	return report;
}

struct uplink *uplink_new(struct network *network, struct tenant *tenant, const char *id)
{
	scoped_lock(&network->lock);
	struct uplink *uplink = NEW(struct uplink);

	uplink->network = network;
	uplink->tenant = tenant;
	uplink->id = xstrdup(id);
	uplink->token = ++network->last_token;
	uplink->holders = 1;
	uplink->wire = -1;
	pthread_mutex_init(&uplink->audit_lock, NULL);
	pthread_mutex_init(&uplink->lock, NULL);
	pthread_cond_init(&uplink->attended, NULL);
	LIST_INSERT_HEAD(&network->uplinks, uplink, entry);
	return uplink;
}

void uplink_free(struct uplink *uplink)
{
	uplink_disconnect(uplink);
	uplink_audit(uplink);
	pthread_mutex_lock(&uplink->network->lock);
	LIST_REMOVE(uplink, entry);
	pthread_mutex_unlock(&uplink->network->lock);
	let_go(uplink);
}

static bool watch_outer(struct network *network, struct error *err)
{
	network->outer_watch = outer_watch(err);
	return network->outer_watch >= 0 && await_outer_change(network, err);
}

struct network *network_open(const struct network_settings *settings, struct db *db,
			     struct error *err)
{
	scoped(network) *network = NEW(struct network);

	network->db = db;
	network->gateway_program = gateway_open_program();
	network->outer_watch = -1;
	network->last_token = OUTER_TOKEN;
	pthread_mutex_init(&network->lock, NULL);
	if (!policy_read(&network->policy, settings, err))
		return NULL;
	network->scribe = lookout_start(audit, network, err);
	network->lookout = network->scribe ? lookout_start(attend, network, err) : NULL;
	return network->lookout && (!settings->emulated || watch_outer(network, err))
		       ? take(network)
		       : NULL;
}

void network_close(struct network *network)
{
	if (network->lookout)
		lookout_stop(network->lookout);
	if (network->scribe)
		lookout_stop(network->scribe);
	close_fd(&network->gateway_program);
	close_fd(&network->outer_watch);
	policy_release(&network->policy);
	free(network);
}

bool network_check(struct network *network, const json_t *rules, struct error *err)
{
	if (!rules)
		return true;
	if (!network->policy.enabled)
		return fail_as(err, ERROR_DENIED,
			       "the operator of this host gives no VM a network; send what the "
			       "task needs as files");
	if (!network->can_run_gateways && !gateway_probe(network->gateway_program, err))
		return fail_context(err, "this host can give no VM a network");
	network->can_run_gateways = true;
	return true;
}

void network_brief_guest(const struct network *network, const json_t *rules, json_t *request)
{
	if (rules && network->policy.enabled)
		json_object_set_new(request, "network", policy_for_guest(&network->policy));
}
