#include "cli/env/browser.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/detach.h"
#include "cli/env/door.h"
#include "cli/env/peer.h"
#include "cli/patience.h"
#include "common/io.h"

#define BROWSER_TIMEOUT SECONDS(60)
#define REQUEST_TIMEOUT SECONDS(2) /* browsers also open connections that they never use */
#define HEAD_BYTES_MAX KiB(64)
#define EXIT_NOT_FOUND 127

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* It outlives us and our terminal. */
static pid_t launch(const char *program, const char *url, struct error *err)
{
	pid_t child = fork();

	if (child < 0)
		fail_errno(err, "cannot start %s", program);
	if (child != 0)
		return child;

	int null = open("/dev/null", O_RDWR);

	if (detach_self(null, null, err))
		execlp(program, program, url, NULL);
	_exit(EXIT_NOT_FOUND);
}

/* One that succeeds may only have passed the URL to a browser that is running. */
static bool has_failed(pid_t child)
{
	int status;

	return waitpid(child, &status, WNOHANG) == child && status != 0;
}

/* All of the head is read, since closing on unread bytes would lose the reply. */
static bool asks_for(int sock, const char *path)
{
	scoped_heap char *line = xasprintf("GET %s ", path);
	struct wait wait = WAIT_FOR(REQUEST_TIMEOUT);
	scoped_buf head = { 0 };
	struct error ignored;

	while (!strstr(buf_text(&head), "\r\n\r\n")) {
		char bytes[KiB(4)];
		ssize_t got = io_read_some(sock, bytes, sizeof(bytes), wait, &ignored);

		if (got < 0 || head.len > HEAD_BYTES_MAX)
			return false;
		buf_add(&head, bytes, (size_t)got);
	}
	return starts_with(buf_text(&head), line);
}

static bool redirect(int listener, const char *path, const char *url)
{
	scoped_fd int sock = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	scoped_heap char *reply = xasprintf("HTTP/1.1 303 See Other\r\nLocation: %s\r\n"
					    "Cache-Control: no-store\r\nContent-Length: 0\r\n"
					    "Connection: close\r\n\r\n",
					    url);
	struct error ignored;

	return sock >= 0 && peer_is_this_user(sock) && asks_for(sock, path) &&
	       io_write(sock, reply, strlen(reply), WAIT_FOR(REQUEST_TIMEOUT), &ignored);
}

/* Any page in the user's browser can connect as the user, but it cannot guess this. */
static char *random_path(void)
{
	uint64_t random[2];

	random_fill(random, sizeof(random));
	return xasprintf("/%016lx%016lx", random[0], random[1]);
}

bool browser_open(const char *url, struct error *err)
{
	bool has_display = setting("DISPLAY") || setting("WAYLAND_DISPLAY");
	const char *program = setting("BROWSER") ?: (has_display ? "xdg-open" : NULL);

	if (!program)
		return fail(err, "there is no display, and BROWSER is not set");

	uint16_t port = 0;
	scoped_fd int listener = peer_listen(&port, err);
	scoped_heap char *path = random_path();
	scoped_heap char *detour = xasprintf("http://" DOOR_LOOPBACK "%u%s", port, path);
	pid_t child = listener < 0 ? -1 : launch(program, detour, err);
	struct patience patience = patience_for(BROWSER_TIMEOUT);

	if (child < 0)
		return false;
	while (!redirect(listener, path, url)) {
		if (has_failed(child))
			return fail(err, "%s could not open a browser", program);
		if (!patience_wait(&patience,
				   "waiting for the browser; --print gives a link instead"))
			return fail(err, "the browser did not come");
	}
	return true;
}
