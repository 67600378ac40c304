#include "api/service_manager.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/error.h"
#include "common/log.h"
#include "common/scope.h"

static bool notify(const char *path, const char *news, struct error *err)
{
	scoped_fd int sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t len = strlen(path);

	if (len > sizeof(address.sun_path))
		return fail(err, "NOTIFY_SOCKET is too long");
	memcpy(address.sun_path, path, len);
	if (path[0] == '@') /* an abstract name */
		address.sun_path[0] = '\0';
	return sendto(sock, news, strlen(news), MSG_NOSIGNAL, (struct sockaddr *)&address,
		      (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len)) >= 0 ||
	       fail_errno(err, "%s", path);
}

void service_manager_report_ready(void)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct error err;

	if (path && *path && !notify(path, "READY=1", &err))
		log_line("cannot tell the service manager that we are ready: %s", err.message);
}
