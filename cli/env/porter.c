#include "cli/env/porter.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "cli/autostart.h"
#include "cli/detach.h"
#include "cli/env/peer.h"
#include "cli/patience.h"
#include "cli/tunnel.h"
#include "common/io.h"
#include "common/relay.h"

#define RECORD_CHECK_PERIOD MINUTES(1)
#define PORT_TRIES 10
#define LAST_WORDS_TIMEOUT SECONDS(2)

/* Closing on a request that is unread would reset the connection, and lose this reply. */
static void turn_away(int sock, unsigned status, const char *message)
{
	scoped_json *body = json_pack("{si so}", "code", status, "message", json_text(message));
	scoped_heap char *text = json_dumps(body, JSON_COMPACT);
	scoped_heap char *reply = xasprintf("HTTP/1.1 %u Refused\r\nConnection: close\r\n"
					    "Content-Type: application/json\r\n\r\n%s\n",
					    status, text);
	struct wait wait = WAIT_FOR(LAST_WORDS_TIMEOUT);
	struct error ignored;
	char unread[KiB(16)];

	io_write(sock, reply, strlen(reply), wait, &ignored);
	shutdown(sock, SHUT_WR);
	while (now_ms() < wait.deadline &&
	       io_read_some(sock, unread, sizeof(unread), wait, &ignored) > 0)
		continue;
}

static int reach_daemon(const struct ask *ask, struct error *err)
{
	int tunnel = tunnel_open_to_api(&ask->site, err);
	struct rest_request wake = *REST_GET("/v1/status");
	scoped_reply status = REST_NO_REPLY;

	wake.as_owner = true;
	if (tunnel >= 0 || !autostart_send(&ask->site, ask->accel, &wake, &status, err))
		return tunnel;
	return tunnel_open_to_api(&ask->site, err);
}

/* A process, not a thread, since it may have to start the daemon. */
static _Noreturn void carry(const struct ask *ask, int sock)
{
	struct error err;
	int tunnel = reach_daemon(ask, &err);

	if (tunnel < 0)
		turn_away(sock, 503, err.message);
	else
		relay(sock, tunnel, &err);
	_exit(EXIT_SUCCESS);
}

/*
 * Names below "localhost" may be tried at ::1 first, so nobody else must have the port there. Only
 * that somebody has is a failure; a host may lack IPv6.
 */
static bool reserve_on_ipv6(uint16_t port, int *sock, struct error *err)
{
	struct sockaddr_in6 address = { AF_INET6, htons(port), .sin6_addr = in6addr_loopback };

	*sock = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
	return bind(*sock, &address, sizeof(address)) == 0 || errno != EADDRINUSE ||
	       fail_errno(err, "cannot take the port %u of ::1", port);
}

static int listen_unrivalled(uint16_t *port, struct error *err)
{
	for (int i = 0; i < PORT_TRIES; i++, *port = 0) {
		scoped_fd int listener = peer_listen(port, err);
		scoped_fd int reserved = -1;

		if (listener >= 0 && reserve_on_ipv6(*port, &reserved, err))
			return take_fd(&listener);
	}
	return -1;
}

static bool is_linked(int fd)
{
	struct stat info;

	return fstat(fd, &info) == 0 && info.st_nlink > 0;
}

/* The listener is its standard input. A stranger's connection costs no process and no wait. */
static void admit(const struct ask *ask, int reserved)
{
	scoped_fd int sock = accept4(STDIN_FILENO, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (sock < 0 || !peer_is_this_user(sock) || fork() != 0)
		return;
	close_fd(&reserved);
	dup2(STDOUT_FILENO, STDIN_FILENO);
	signal(SIGCHLD, SIG_DFL);
	carry(ask, sock);
}

static _Noreturn void become_porter(const struct ask *ask, const char *record, int listener,
				    uint16_t port)
{
	struct error err;
	int reserved;

	if (!detach_self(listener, open("/dev/null", O_RDWR), &err) ||
	    !reserve_on_ipv6(port, &reserved, &err))
		_exit(EXIT_FAILURE);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);

	int fd = open(record, O_RDWR | O_CLOEXEC);

	if (fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
		_exit(EXIT_FAILURE);
	while (is_linked(fd))
		if (io_wait(STDIN_FILENO, POLLIN, WAIT_FOR(RECORD_CHECK_PERIOD), &err))
			admit(ask, reserved);
	_exit(EXIT_SUCCESS);
}

/* -1 if there is none; 0 for one in another namespace. */
static pid_t holder_of(int fd)
{
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : -1;
}

static bool await_holder(int fd, bool is_wanted, struct error *err)
{
	struct patience patience = patience_for(REST_TIMEOUT);

	while ((holder_of(fd) >= 0) != is_wanted)
		if (!patience_wait(&patience, NULL))
			return fail(err, "the process behind the loopback port did not %s",
				    is_wanted ? "start" : "exit");
	return true;
}

static bool start(const struct ask *ask, const char *record, int fd, uint16_t *port,
		  struct error *err)
{
	scoped_fd int listener = listen_unrivalled(port, err);
	scoped_heap char *text = xasprintf("%5u\n", *port);

	if (listener < 0 || !io_pwrite(fd, text, strlen(text), 0, err))
		return false;

	pid_t porter = fork();

	if (porter == 0)
		become_porter(ask, record, listener, *port);
	return porter > 0 ? await_holder(fd, true, err)
			  : fail_errno(err, "cannot start a process for the loopback port");
}

int porter_ensure(const struct ask *ask, const char *record, struct error *err)
{
	scoped_fd int fd = open(record, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	char text[sizeof("65535")] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0) {
		fail_errno(err, "cannot read %s", record);
		return -1;
	}

	uint16_t port = (uint16_t)strtoul(text, NULL, 10);

	return holder_of(fd) >= 0 || start(ask, record, fd, &port, err) ? port : -1;
}

bool porter_stop(const char *record, struct error *err)
{
	scoped_fd int fd = open(record, O_RDWR | O_CLOEXEC);
	pid_t porter = holder_of(fd);

	if (porter > 1)
		kill(-porter, SIGTERM);
	return await_holder(fd, false, err);
}
