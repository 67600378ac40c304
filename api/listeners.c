#include "api/listeners.h"

#include <fcntl.h>
#include <string.h>

#include "api/dashboard/dashboard.h"
#include "api/e2b/e2b.h"
#include "api/ops/monitor.h"
#include "api/ops/routes.h"
#include "api/v1/access.h"
#include "common/tcp.h"

/* Inside the emulated host, whose relay has the real port. */
#define UNIX_PREFIX "unix:"
#define PEM_BYTES_MAX KiB(256)

/* Each has a server of its own, so that remote clients cannot use up the operator's connections. */
struct listeners {
	const char *socket_path;
	struct buf certificate, key;
	struct monitor *monitor;
	struct server *local, *remote;
};

static bool read_tls(const struct daemon_options *options, struct buf *certificate, struct buf *key,
		     struct error *err)
{
	if (!options->tls_cert != !options->tls_key)
		return fail_as(err, ERROR_INVALID, "--tls-cert and --tls-key go together");
	if (options->tls_cert && !options->listen)
		return fail_as(err, ERROR_INVALID, "--tls-cert is for --listen");
	return !options->tls_cert ||
	       (io_read_file(AT_FDCWD, options->tls_cert, PEM_BYTES_MAX, certificate, err) &&
		io_read_file(AT_FDCWD, options->tls_key, PEM_BYTES_MAX, key, err));
}

static bool parse_address(const struct daemon_options *options, struct sockaddr_storage *address,
			  struct error *err)
{
	if (!tcp_parse_address(options->listen, address, err))
		return fail_context(err, "--listen");
	return tcp_is_loopback(address) || options->tls_cert ||
	       fail_as(err, ERROR_INVALID,
		       "--listen %s would let keys cross the network in the clear; add --tls-cert "
		       "and "
		       "--tls-key",
		       options->listen);
}

bool listeners_check(const struct daemon_options *options, struct error *err)
{
	scoped_buf certificate = { 0 };
	scoped_buf key = { 0 };
	struct sockaddr_storage address;

	if (options->url && !(options->listen && (starts_with(options->url, "http://") ||
						  starts_with(options->url, "https://"))))
		return fail_as(err, ERROR_INVALID,
			       "--url is for --listen, and is like https://mayfly.example:8443");
	return read_tls(options, &certificate, &key, err) &&
	       (!options->listen || starts_with(options->listen, UNIX_PREFIX) ||
		parse_address(options, &address, err));
}

static int listen_for_remote(const struct daemon_options *options, struct error *err)
{
	struct sockaddr_storage address;

	if (starts_with(options->listen, UNIX_PREFIX))
		return unix_listen(options->listen + strlen(UNIX_PREFIX), 0600, err);
	return parse_address(options, &address, err) ? tcp_listen(&address, err) : -1;
}

static int listen_for_local(const struct daemon_options *options, struct error *err)
{
	mode_t mode = options->open_socket ? 0666 : options->socket_group != NO_GROUP ? 0660 : 0600;
	scoped_fd int sock = unix_listen(options->socket, mode, err);

	if (sock >= 0 && lchown(options->socket, (uid_t)-1, options->socket_group) < 0) {
		fail_errno(err, "--socket-group: cannot give it %s", options->socket);
		return -1;
	}
	return take_fd(&sock);
}

static const struct service *choose_service(const struct exchange *exchange)
{
	static const struct service v1_service = { v1_routes,
						   "GET /v1/openapi.yaml lists the routes",
						   access_admit, access_leave, reply_error };

	return e2b_service(exchange) ?: dashboard_service(exchange) ?: &v1_service;
}

/* The socket comes last, since clients take it as the sign that the daemon is ready. */
struct listeners *listeners_start(const struct daemon_options *options, struct v1 *v1,
				  struct error *err)
{
	scoped(listeners) *listeners = NEW(struct listeners);
	struct server_plan local = { choose_service, v1, ops_note_answer, SILENCE_TIMEOUT,
				     .knows_owner = true };
	struct server_plan remote = local;

	listeners->monitor = v1->monitor = monitor_start(v1->core, options->log_requests, err);
	if (!listeners->monitor ||
	    !read_tls(options, &listeners->certificate, &listeners->key, err))
		return NULL;
	if (options->listen) {
		remote.knows_owner = false;
		remote.tls_certificate =
			options->tls_cert ? buf_text(&listeners->certificate) : NULL;
		remote.tls_key = buf_text(&listeners->key);
		listeners->remote = server_start(listen_for_remote(options, err), &remote, err);
		if (!listeners->remote)
			return NULL;
	}
	local.owners_group = options->socket_group != NO_GROUP ? &options->socket_group : NULL;
	listeners->local = server_start(listen_for_local(options, err), &local, err);
	if (!listeners->local)
		return NULL;
	listeners->socket_path = options->socket;
	return take(listeners);
}

int64_t listeners_idle_since(const struct listeners *listeners)
{
	int64_t local = server_idle_since(listeners->local);
	int64_t remote = listeners->remote ? server_idle_since(listeners->remote) : 0;

	return MAX(local, remote);
}

void listeners_stop(struct listeners *listeners)
{
	if (listeners->socket_path)
		unlink(listeners->socket_path);
	if (listeners->local)
		server_stop(listeners->local);
	if (listeners->remote)
		server_stop(listeners->remote);
	if (listeners->monitor)
		monitor_stop(listeners->monitor);
	buf_release(&listeners->certificate);
	buf_release(&listeners->key);
	free(listeners);
}
