/*
 * The request goes first and questions come only if it fails, so a running daemon costs no extra
 * round trip. Whoever would start or replace a daemon takes the start lock and looks again, so
 * that of many commands one acts and the rest find the work done.
 */
#include "cli/autostart.h"

#include <fcntl.h>
#include <sys/file.h>

#include "cli/detach.h"
#include "cli/patience.h"
#include "cli/stamp.h"
#include "common/log.h"
#include "common/paths.h"

#define HANDOVER_TIMEOUT MINUTES(1)
#define HANDOVER_NOTE "waiting for the daemon to finish starting or stopping"

static int take_start_lock(const struct site *site, struct error *err)
{
	if (!path_make_dirs(site->home, 0700, err))
		return -1;

	scoped_heap char *path = site_path(site, "start.lock");
	scoped_fd int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd >= 0 && flock(fd, LOCK_EX) == 0)
		return take_fd(&fd);
	fail_errno(err, "cannot lock %s", path);
	return -1;
}

/* Makes sure that some daemon listens. Sets `*started` if that took a new one. */
static bool ensure_daemon(const struct site *site, enum accel accel, bool *started,
			  struct error *err)
{
	scoped_fd int lock = take_start_lock(site, err);
	struct patience patience = patience_for(DETACH_TIMEOUT);

	if (lock < 0)
		return false;
	while (!site_listens(site)) {
		if (!site_is_locked(site)) {
			*started = true;
			return detach_daemon(site, accel, err);
		}
		if (!patience_wait(&patience, HANDOVER_NOTE)) {
			fail(err, "a daemon holds %s but does not listen on %s", site->home,
			     site->socket);
			return site_point_to_log(site, err);
		}
	}
	return true;
}

/*
 * Whether to try again: only the system's service is known to bring its daemon back. One that still
 * listens is on its way out. Sets `*started` once a new one has come.
 */
static bool await_restart(const struct site *site, struct patience *patience, bool *started)
{
	while (site_is_restarting(site)) {
		*started = true;
		if (!patience_wait(patience, HANDOVER_NOTE))
			return false;
	}
	return site_is_system(site) && site_listens(site);
}

static bool is_busy(const json_t *status)
{
	const json_t *capacity = json_object_get(status, "capacity");

	return json_integer_value(json_object_get(capacity, "vms_used")) > 0 ||
	       json_integer_value(json_object_get(capacity, "queued")) > 0;
}

/* A private daemon is the user's own, whichever tenant's key the command itself has. */
static bool send_as_owner(const struct site *site, struct rest_request *request,
			  struct rest_reply *reply)
{
	struct error ignored;

	request->as_owner = true;
	return rest_send(site, request, reply, &ignored);
}

static void retire(const struct site *site)
{
	scoped_json *body = json_pack("{s:b}", "force", false);
	struct patience patience = patience_for(HANDOVER_TIMEOUT);
	int64_t generation = site_generation(site);
	scoped_reply reply = REST_NO_REPLY;

	if (!send_as_owner(site, REST_REQUEST("POST", "/v1/shutdown", body), &reply))
		return;
	/* Until it is gone it would still answer some requests, and cut others off. */
	while (site_is_served_by(site, generation) && patience_wait(&patience, HANDOVER_NOTE))
		continue;
}

/*
 * An outdated daemon that is busy stays for now, or this command would wait for the runs of others.
 * Whatever goes wrong here, the request that follows meets it and reports it.
 */
static void retire_if_outdated(const struct site *site)
{
	struct error ignored;

	if (!stamp_is_outdated(site))
		return;

	scoped_fd int lock = take_start_lock(site, &ignored);
	scoped_reply status = REST_NO_REPLY;

	if (lock < 0 || !stamp_is_outdated(site) ||
	    !send_as_owner(site, REST_GET("/v1/status"), &status))
		return;
	if (is_busy(status.body))
		log_line("the daemon is of an older build; it is replaced once it is idle");
	else
		retire(site);
}

static bool require_kvm(const struct site *site, struct error *err)
{
	scoped_reply status = REST_NO_REPLY;

	if (!rest_send(site, REST_GET("/v1/status"), &status, err))
		return false;

	const char *accel = json_get_text(status.body, "accel");

	if (!accel || !streq(accel, accel_name(ACCEL_KVM)))
		return fail(err, "--accel kvm rules out the running daemon, which is emulated; "
				 "`mayfly shutdown` stops it and `mayfly doctor` checks KVM");
	return true;
}

/*
 * A daemon that hung up may have acted first, and a second key or DELETE is not harmless. A stream
 * is safe, because nothing starts before its first frame, except a sandbox's command.
 */
static bool may_repeat(const struct rest_request *request, const struct error *failure)
{
	if ((request->upgrade && !ends_with(request->path, "/commands")) ||
	    streq(request->method, "GET"))
		return rest_found_no_daemon(failure);
	return failure->kind == ERROR_UNAVAILABLE;
}

bool autostart_send(const struct site *site, enum accel accel, const struct rest_request *request,
		    struct rest_reply *reply, struct error *err)
{
	struct patience patience = patience_for(HANDOVER_TIMEOUT);
	bool started = false;

	if (site->is_private)
		retire_if_outdated(site);
	for (;;) {
		if ((accel != ACCEL_KVM || require_kvm(site, err)) &&
		    rest_send(site, request, reply, err))
			return true;
		/* One start is enough: it may be this very request that brings a daemon down. */
		if (!may_repeat(request, err) || started ||
		    !patience_wait(&patience, HANDOVER_NOTE))
			return false;
		if (site->is_private ? !ensure_daemon(site, accel, &started, err)
				     : !await_restart(site, &patience, &started))
			return false;
	}
}

bool autostart_send_unstarted(const struct site *site, const struct rest_request *request,
			      struct rest_reply *reply, struct error *err)
{
	return site->is_private ? rest_send(site, request, reply, err)
				: autostart_send(site, ACCEL_AUTO, request, reply, err);
}
